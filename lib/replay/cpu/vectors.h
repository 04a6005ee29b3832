#pragma once

#include <cstdint>
#include <cstring>

// For the few loops that must say what stays in which register.
namespace graphplace::replay::cpu {

template <class Item, int lanes>
struct VectorOf {
  using Type [[gnu::vector_size(lanes * sizeof(Item))]] = Item;
};

template <int lanes>
using Floats = typename VectorOf<float, lanes>::Type;

// These take references, as a vector's way to be passed depends on the instruction set.
template <class Vector>
void add_from(Vector& sum, const float* place) {
  Vector term;
  std::memcpy(&term, place, sizeof term);
  sum += term;
}

template <class Vector>
void clamp(Vector& values, float low, float high) {
  values = values < low ? Vector{} + low : values;
  values = values > high ? Vector{} + high : values;
}

// Turns a block of 8 by 8 words over.
template <class Word>
void transpose_block(const Word* from, int64_t from_stride, Word* into, int64_t into_stride) {
  using Vector [[gnu::vector_size(8 * sizeof(Word))]] = Word;
  Vector a[8], b[8];
  for (int i = 0; i < 8; ++i) std::memcpy(&a[i], from + i * from_stride, sizeof(Vector));
  for (int i = 0; i < 8; i += 2) {
    b[i] = __builtin_shufflevector(a[i], a[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    b[i + 1] = __builtin_shufflevector(a[i], a[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
  for (int i = 0; i < 8; i += 2) {
    const int j = i / 4 * 4 + i % 4 / 2;
    a[i] = __builtin_shufflevector(b[j], b[j + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    a[i + 1] = __builtin_shufflevector(b[j], b[j + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
  for (int i = 0; i < 4; ++i) {
    b[i] = __builtin_shufflevector(a[i], a[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    b[i + 4] = __builtin_shufflevector(a[i], a[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
  for (int i = 0; i < 8; ++i) std::memcpy(into + i * into_stride, &b[i], sizeof(Vector));
}

}  // namespace graphplace::replay::cpu
