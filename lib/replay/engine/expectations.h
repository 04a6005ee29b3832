#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "replay/engine/tensor.h"

namespace graphplace::replay {

// The relative error of one rounding to float32.
inline constexpr double kRounding = 0x1p-24;

// Terms of random sign keep the partial sums small, so this holds for sums of any length.
inline constexpr double kSumRoundings = 32;

// The most that storing a float32 result as `element` changes it, relative to its size.
double storage_rounding(Element element);

// An exact value, and how far from it a sound kernel may land before it stores its result.
struct Estimate {
  double value = 0, tolerance = 0;

  Estimate times(double factor) const { return {value * factor, tolerance * std::abs(factor)}; }
};

// Rounding errors grow with the terms of a sum, however much they cancel.
struct Sum {
  double value = 0, magnitude = 0, squares = 0;

  void add(double term) {
    value += term;
    magnitude += std::abs(term);
    squares += term * term;
  }

  Estimate within(double roundings) const { return {value, roundings * kRounding * magnitude}; }
  // For `count` terms that do not cancel, whose error grows with their number.
  Estimate within_long(double count) const { return within(kSumRoundings + 4 * std::sqrt(count)); }
  // TF32 changes each term by up to 2^-9. The terms' signs are random, so those changes add up as
  // the root of their squares does, and a term that is missing from a long sum still shows.
  Estimate of_products(double roundings, bool rounds_to_tf32) const {
    return {value,
            within(roundings).tolerance + (rounds_to_tf32 ? 0x1p-7 * std::sqrt(squares) : 0)};
  }
};

// The places of a result to check when the reference takes `terms` steps for each: all of them if
// that is cheap, else every corner and a sample that favours the edges.
std::vector<Point> sample_points(const Sizes& sizes, int64_t terms);

// What a kernel must leave in its outputs. The tensors must outlive it.
class Expectations {
 public:
  struct Entry {
    const Tensor* tensor;
    int64_t offset;
    Estimate estimate;
  };

  // A tolerance of 0 asks for the very value. Any other gets the output's own rounding on top.
  void add(const Tensor& output, const Point& point, Estimate estimate);

  template <class Reference>
  void add_sample(const Tensor& output, int64_t terms, const Reference& reference) {
    for (const Point& point : sample_points(output.sizes(), terms)) {
      add(output, point, reference(point));
    }
  }

  // Gives every entry the largest tolerance of any.
  void share_tolerance();
  // Allows for partial results that are kept in the output's element, `count` times over.
  void allow_narrow_partials(double count);

  const std::vector<Entry>& entries() const { return entries_; }

  // Describes the element that is furthest outside its tolerance, if one is. Elements that are not
  // in the sample must at least have been written and be finite.
  std::optional<std::string> worst_mismatch() const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace graphplace::replay
