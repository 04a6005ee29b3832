#include "analysis/shapes/refinements.h"

namespace graphplace::shapes {

void same_range(const Context& op, TensorFacts& output) {
  if (op.facts(0).ranges.size() == 1) output.ranges = op.facts(0).ranges;
}

void part_of_range(const Context& op, TensorFacts& output) {
  if (op.facts(0).ranges.size() == 1) output.ranges = {{0, op.facts(0).ranges[0].limit}};
}

void cast_ranges(const Context& op, TensorFacts& output) {
  output.ranges = op.facts(0).ranges;
  output.longest_row = op.facts(0).longest_row;
}

void counted_range(const Context& op, TensorFacts& output) {
  if (op.scalar(0) == 0 && op.scalar(2) == 1 && output.shape.is_known())
    output.ranges = {{op.facts(1).is_bound ? 0 : output.shape[0], output.shape[0]}};
}

void remainder_range(const Context& op, TensorFacts& output) {
  if (op.scalar(1) > 0) output.ranges = {{0, op.size_in(1)}};
}

void row_lengths(const Context& op, TensorFacts& output) {
  if (op.facts(0).longest_row != kUnknownDim && op.facts(1).longest_row != kUnknownDim)
    output.ranges = {{0, dim_sum(op.facts(0).longest_row, 1)}};
}

void largest_index(const Context& op, TensorFacts& output) {
  if (output.values || output.shape.elements() != 1 || op.facts(0).ranges.size() != 1) return;
  if (const Dim reach = reach_of(op, 0); reach > 0) output.values = Values{reach - 1};
}

}  // namespace graphplace::shapes
