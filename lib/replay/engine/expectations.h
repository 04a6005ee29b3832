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

// An exact value, and how far from it a sound float32 kernel may land.
struct Estimate {
  double value = 0, tolerance = 0;
};

// Rounding errors grow with the terms of a sum, however much they cancel.
struct Sum {
  double value = 0, magnitude = 0;

  void add(double term) {
    value += term;
    magnitude += std::abs(term);
  }

  Estimate within(double roundings) const { return {value, roundings * kRounding * magnitude}; }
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

  void add(const Tensor& output, const Point& point, Estimate estimate) {
    entries_.push_back({&output, output.offset(point), estimate});
  }

  template <class Reference>
  void add_sample(const Tensor& output, int64_t terms, const Reference& reference) {
    for (const Point& point : sample_points(output.sizes(), terms)) {
      add(output, point, reference(point));
    }
  }

  // Gives every entry the largest tolerance of any.
  void share_tolerance();

  const std::vector<Entry>& entries() const { return entries_; }

  // Describes the element that is furthest outside its tolerance, if one is. Elements that are not
  // in the sample must at least have been written and be finite.
  std::optional<std::string> worst_mismatch() const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace graphplace::replay
