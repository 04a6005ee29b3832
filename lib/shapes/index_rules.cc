#include <fmt/core.h>

#include "shapes/families.h"

namespace graphplace::shapes {
namespace {

using Folded = std::optional<Values>;

// Gradients of reductions use it to put a 1 at each reduced axis of a shape.
Shape dynamic_stitch(const Context& op) {
  const int parts = op.input_count() / 2;
  Dim rows = 0;
  Shape row;
  for (int i = 0; i < parts; ++i) {
    if (op.input(i).has_rank())
      row = require_same(row, op.input(parts + i).slice(op.input(i).rank()));
    const auto indices = op.known_values(i);
    if (!indices) rows = kUnknownDim;
    if (!indices || rows == kUnknownDim) continue;
    for (const int64_t index : *indices) {
      if (index < 0) fail(fmt::format("{} is not an index", index));
      rows = std::max(rows, dim_sum(index, 1));
    }
  }
  return Shape{rows} + row;
}

Folded fold_dynamic_stitch(const Context& op, const Shape& shape) {
  if (shape.rank() != 1) return std::nullopt;
  const int parts = op.input_count() / 2;
  Values stitched(shape[0], kUnknownValue);
  for (int i = 0; i < parts; ++i) {
    const Values indices = op.known_values(i).value_or(Values());
    const Folded& data = op.facts(parts + i).values;
    for (size_t k = 0; k < indices.size(); ++k) {
      stitched[indices[k]] = data && k < data->size() ? (*data)[k] : kUnknownValue;
    }
  }
  return stitched;
}

Shape where(const Context& op) {
  return {kUnknownDim, op.input(0).has_rank() ? op.input(0).rank() : kUnknownDim};
}

std::vector<TensorFacts> unique(const Context& op) {
  return {{{kUnknownDim}}, {op.input_of_rank(0, 1)}, {{kUnknownDim}}};
}

Shape unsorted_segments(const Context& op) {
  if (!op.input(1).has_rank()) return {};
  return Shape{op.size_in(2)} + op.input(0).slice(op.input(1).rank());
}

Shape sorted_segments(const Context& op) { return Shape{kUnknownDim} + op.input(0).slice(1); }

Shape dynamic_partition(const Context& op) {
  if (!op.input(1).has_rank()) return {};
  return Shape{kUnknownDim} + op.input(0).slice(op.input(1).rank());
}

constexpr Rule kRules[] = {
    {"DynamicStitch ParallelDynamicStitch", dynamic_stitch, fold_dynamic_stitch},
    {"Where", where},
    {"Unique UniqueWithCounts", unique},
    {"UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum",
     unsorted_segments},
    {"SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum SparseSegmentMean "
     "SparseSegmentSqrtN SparseSegmentSum",
     sorted_segments},
    {"DynamicPartition", dynamic_partition},
};

}  // namespace

std::span<const Rule> index_rules() { return kRules; }

}  // namespace graphplace::shapes
