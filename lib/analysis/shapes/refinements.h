#pragma once

#include <vector>

#include "analysis/shapes/context.h"

// What cuts across the families. Each amends the outputs that a node's rule gave.
namespace graphplace::shapes {

// Sizes are often scaled as floats. Whether the op only moves elements, so that its own fold
// serves for floats too.
bool only_moves_elements(std::string_view op);
void fold_reals(const Context& op, TensorFacts& output);

// Follows what is known of indices.
void carry_ranges(const Context& op, TensorFacts& output);

// Gradients add lists and make lists of zeros.
void carry_contents(const Context& op, TensorFacts& output);

// A part of a sparse or ragged input has a row for each value, not for each example.
void fill_sparse_part(const Context& op, const SparsePart& part, int slot, TensorFacts& output);

// A slice or a range grows as its start shrinks. For such an op with a start that is not certain,
// the inputs that make it largest.
bool may_shrink_as_bounds_grow(std::string_view op);
std::optional<std::vector<TensorFacts>> widest_inputs(const Context& op);

// Mends the values that would shrink as a bound grows.
void keep_values_bounds(const Context& op, TensorFacts& output);

// The inputs, with every size that is only a bound raised to the largest such. Two bounds of one
// real size need not be equal, and a rule would refuse them.
std::vector<TensorFacts> levelled_inputs(const Context& op);

// Puts back what the first pass knew.
void overlay_certain(const TensorFacts& certain, TensorFacts& output);

}  // namespace graphplace::shapes
