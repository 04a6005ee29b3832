#pragma once

#include <cstring>

#include "replay/common/host_device.h"
#include "replay/cpu/vectors.h"

// The transforms of F(4x4, 3x3) and F(2x2, 5x5) in Lavin and Gray (2015). Each takes `kSize`
// numbers to the points 0, 1, -1, 2, -2 and infinity, and its transpose goes back.
namespace graphplace::replay::cpu {

inline constexpr int kSide = 6, kPoints = kSide * kSide;

struct OfInputs {
  static constexpr int kSize = kSide;
  static constexpr float kMatrix[kSide][kSize] = {{4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0},
                                                  {0, 4, -4, -1, 1, 0}, {0, -2, -1, 2, 1, 0},
                                                  {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}};

  static constexpr float factor(int point, int i) { return kMatrix[point][i]; }
};

// The values of a polynomial. A filter's are also divided as interpolation asks.
template <int size, bool is_filter>
struct OfPolynomial {
  static constexpr int kSize = size;

  static constexpr float factor(int point, int i) {
    if (point + 1 == kSide) return i + 1 == size ? 1 : 0;
    constexpr float kPlaces[] = {0, 1, -1, 2, -2}, kDivisors[] = {4, -6, -6, 24, 24};
    float power = is_filter ? 1 / kDivisors[point] : 1;
    for (; i > 0; --i) power *= kPlaces[point];
    return power;
  }
};

template <class Transform>
struct Factors {
  float of[kSide][Transform::kSize] = {};

  constexpr Factors() {
    for (int point = 0; point < kSide; ++point) {
      for (int i = 0; i < Transform::kSize; ++i) of[point][i] = Transform::factor(point, i);
    }
  }
};

// `get(j, value)` gives each of a line's numbers, and `put(i, value)` takes each result.
template <class Vector, class Transform, bool back, class Get, class Put>
void transform_line(const Get& get, const Put& put) {
  constexpr int kFrom = back ? kSide : Transform::kSize, kTo = back ? Transform::kSize : kSide;
  constexpr Factors<Transform> kFactors;
  Vector given[kFrom];
  GP_UNROLL
  for (int j = 0; j < kFrom; ++j) get(j, given[j]);
  GP_UNROLL
  for (int i = 0; i < kTo; ++i) {
    Vector sum = -Vector{};  // Adding to this costs nothing.
    GP_UNROLL
    for (int j = 0; j < kFrom; ++j) {
      const float factor = back ? kFactors.of[j][i] : kFactors.of[i][j];
      if (factor != 0) sum += factor * given[j];
    }
    put(i, sum);
  }
}

// The same for a square, whose places are numbered row by row.
template <class Vector, class Transform, bool back, class Get, class Put>
void transform_square(const Get& get, const Put& put) {
  constexpr int kFrom = back ? kSide : Transform::kSize, kTo = back ? Transform::kSize : kSide;
  Vector half[kFrom][kTo];
  for (int row = 0; row < kFrom; ++row) {
    transform_line<Vector, Transform, back>(
        [&](int j, Vector& value) { get(row * kFrom + j, value); },
        [&](int i, const Vector& value) { half[row][i] = value; });
  }
  for (int column = 0; column < kTo; ++column) {
    transform_line<Vector, Transform, back>(
        [&](int j, Vector& value) { value = half[j][column]; },
        [&](int i, Vector& value) { put(i * kTo + column, value); });
  }
}

}  // namespace graphplace::replay::cpu
