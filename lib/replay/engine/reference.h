#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "replay/engine/tensor.h"
#include "replay/kernel.h"

// Each kernel's definition in plain loops and double precision. It shares no formula and no index
// arithmetic with the back ends.
namespace graphplace::replay {

// The relative error of one rounding to float32.
inline constexpr double kRounding = 0x1p-24;

inline constexpr double kFormulaRoundings = 16;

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

  Sum(std::initializer_list<double> terms = {}) {
    for (const double term : terms) add(term);
  }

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

  // Gives every entry the largest tolerance of any.
  void share_tolerance();
  // Has `change(offset, estimate)` give each entry's new estimate. The old one's error carries
  // over.
  void transform(const std::function<Estimate(int64_t, Estimate)>& change);
  // Allows for partial results that are kept in the output's element, `count` times over.
  void allow_narrow_partials(double count);

  const std::vector<Entry>& entries() const { return entries_; }

  // Describes the element that is furthest outside its tolerance, if one is. Elements that are not
  // in the sample must at least have been written and be finite.
  std::optional<std::string> worst_mismatch() const;

 private:
  std::vector<Entry> entries_;
};

// What `reference` gives for a sample of the places of `output`, in `terms` steps for each.
template <class Reference>
Expectations sampled(const Tensor& output, int64_t terms, const Reference& reference) {
  Expectations expected;
  for (const Point& point : sample_points(output.sizes(), terms))
    expected.add(output, point, reference(point));
  return expected;
}

// Reads the inputs, so it comes before a kernel that updates them in place.
Expectations reference(const Task& task, const Operands& operands, bool rounds_to_tf32 = false);

// What it needs beside the operands and the sample.
int64_t reference_bytes(const Kernel& kernel);

// reference_dense.cc
Expectations matmul_reference(const Kernel& kernel, const Operands& operands, bool rounds_to_tf32);
Expectations attention_reference(const Attention& op, const Operands& operands,
                                 bool rounds_to_tf32);
Expectations layer_norm_reference(const LayerNorm& op, const Operands& operands);

// reference_resample.cc
Expectations resample_reference(const Resample& op, const Operands& operands);

// reference_fusion.cc
Expectations fusion_reference(const Task& task, const Operands& operands);

// reference_image.cc
Expectations conv_reference(Family family, const Image& op, const Operands& operands,
                            bool rounds_to_tf32);
Expectations pool_reference(Family family, const Image& op, const Operands& operands);
Expectations batch_norm_reference(const Kernel& kernel, const Operands& operands);

// reference_formulas.cc
// Of operands that are themselves only estimates.
Estimate formula_reference(Formula formula, const std::array<Estimate, 3>& operands);
Expectations elementwise_reference(Formula formula, const Operands& operands);
Expectations cast_reference(const Operands& operands);
Expectations random_reference(Random::Kind kind, const Operands& operands);
std::array<uint32_t, 4> philox_reference(std::array<uint32_t, 4> counter,
                                         std::array<uint32_t, 2> key);

// reference_updates.cc
Expectations update_reference(const Update& op, const Operands& operands);

// reference_movement.cc
Expectations rearrange_reference(const Rearrange& op, const Operands& operands);
Expectations pieces_reference(Family family, const Operands& operands);
Expectations gather_reference(const Operands& operands);
Expectations top_k_reference(const TopK& op, const Operands& operands);

}  // namespace graphplace::replay
