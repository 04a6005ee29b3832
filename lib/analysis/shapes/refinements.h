#pragma once

#include <cmath>
#include <functional>
#include <vector>

#include "analysis/shapes/context.h"

// What cuts across the families. Each amends the outputs that a node's rule gave.
namespace graphplace::shapes {

// Sizes are often scaled as floats.
void fold_reals(const Context& op, TensorFacts& output);
Dim real_range_length(const Context& op);
// For Op::fold_real.
template <class Operator>
double real(double a, double b) {
  return Operator()(a, b);
}
inline double real_as_is(double a, double) { return a; }
inline double real_ceil(double a, double) { return std::ceil(a); }
inline double real_floor(double a, double) { return std::floor(a); }
inline double real_round(double a, double) { return std::nearbyint(a); }
inline double real_sqrt(double a, double) { return std::sqrt(a); }
inline double real_max(double a, double b) { return std::max(a, b); }
inline double real_min(double a, double b) { return std::min(a, b); }

// For Op::refine: what is known of indices.
void same_range(const Context& op, TensorFacts& output);
void part_of_range(const Context& op, TensorFacts& output);  // It may leave elements out.
void cast_ranges(const Context& op, TensorFacts& output);
void counted_range(const Context& op, TensorFacts& output);
void remainder_range(const Context& op, TensorFacts& output);
void row_lengths(const Context& op, TensorFacts& output);  // Of a ragged tensor.
void largest_index(const Context& op, TensorFacts& output);

// For Op::bound.
void bound_minimum(const Context& op, TensorFacts& output);
void bound_difference(const Context& op, TensorFacts& output);
void bound_remainder(const Context& op, TensorFacts& output);
void bound_quotient(const Context& op, TensorFacts& output);
void bound_selection(const Context& op, TensorFacts& output);
void bound_product(const Context& op, TensorFacts& output);
void bound_cast(const Context& op, TensorFacts& output);
void unbounded_by_any(const Context& op, TensorFacts& output);
void unbounded_by_second(const Context& op, TensorFacts& output);

// For Op::widest: replaces each element of an input that is not certain. `widest` takes its place
// and its bound, if it has one.
void widen(const Context& op, std::vector<TensorFacts>& inputs, int input,
           const std::function<int64_t(size_t, int64_t)>& widest);

// A part of a sparse or ragged input has a row for each value, not for each example.
void fill_sparse_part(const Context& op, const SparsePart& part, int slot, TensorFacts& output);

// Nothing if those are the inputs as they are.
std::optional<std::vector<TensorFacts>> widest_inputs(const Context& op);

// The inputs, with every size that is only a bound raised to the largest such. Two bounds of one
// real size need not be equal, and a rule would refuse them.
std::vector<TensorFacts> levelled_inputs(const Context& op);

// Puts back what the first pass knew.
void overlay_certain(const TensorFacts& certain, TensorFacts& output);

}  // namespace graphplace::shapes
