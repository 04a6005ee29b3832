#include <algorithm>

#include "analysis/shapes/refinements.h"
#include "base/text.h"

namespace graphplace::shapes {
namespace {

using Ranges = std::vector<IndexRange>;

// For an op that may leave elements out.
Ranges uncovered(Ranges ranges) {
  for (IndexRange& range : ranges) range.covered = 0;
  return ranges;
}

Ranges concatenated(const Context& op) {
  IndexRange all{0, 0};
  for (int i = 0; i + 1 < op.input_count(); ++i) {
    const Ranges& part = op.facts(i).ranges;
    const IndexRange range = part.size() == 1 ? part[0] : IndexRange();
    all = {std::max(all.covered, range.covered), join(all.limit, range.limit, Join::bounds)};
  }
  return all == IndexRange() ? Ranges() : Ranges{all};
}

// indices[:, k]
Ranges sliced(const Context& op) {
  const Ranges& ranges = op.facts(0).ranges;
  if (ranges.size() <= 1) return uncovered(ranges);
  const auto begin = op.known_values(1);
  if (!begin || begin->size() != 2 || op.integer_attr("shrink_axis_mask") != 2 ||
      op.integer_attr("new_axis_mask") != 0 ||
      static_cast<uint64_t>((*begin)[1]) >= ranges.size()) {
    return {};
  }
  const Ranges column = {ranges[(*begin)[1]]};
  const bool takes_all = (op.integer_attr("begin_mask") & op.integer_attr("end_mask") & 1) != 0 &&
                         op.known_values(3) == Values{1, 1};
  return takes_all ? column : uncovered(column);
}

Ranges ranges_of(const Context& op, const Shape& shape) {
  const std::string_view name = op.typed().graph().op(op.node());
  if (name == "Range" && op.scalar(0) == 0 && op.scalar(2) == 1 && shape.is_known())
    return {{op.facts(1).is_bound ? 0 : shape[0], shape[0]}};
  if (name.starts_with("StringToHashBucket"))
    return {{0, std::max(op.integer_attr("num_buckets"), kUnknownDim)}};
  if (name == "FloorMod" && op.scalar(1) > 0) return {{0, op.size_in(1)}};
  // The lengths of a ragged tensor's rows.
  if (name == "Sub" && op.facts(0).longest_row != kUnknownDim &&
      op.facts(1).longest_row != kUnknownDim)
    return {{0, dim_sum(op.facts(0).longest_row, 1)}};
  if (name == "ConcatV2") return concatenated(op);

  const Ranges& ranges = op.facts(0).ranges;
  if (ranges.empty()) return {};
  if (name == "Cast") return ranges;
  if (name == "StridedSlice") return sliced(op);
  if (name == "Gather" || (name == "GatherV2" && op.scalar(2) == 0))
    return ranges.size() == 1 || shape.rank() == 2 ? uncovered(ranges) : Ranges();
  if (ranges.size() > 1) return {};
  if (is_one_of(name, "ExpandDims Reshape Squeeze Transpose")) return ranges;
  return is_one_of(name, "BroadcastTo GatherNd Slice Tile") ? uncovered(ranges) : Ranges();
}

}  // namespace

void carry_ranges(const Context& op, TensorFacts& output) {
  if (op.input_count() == 0) return;
  output.ranges = ranges_of(op, output.shape);
  const std::string_view name = op.typed().graph().op(op.node());
  const TensorFacts& input = op.facts(0);
  if (name == "Cast" || name == "StridedSlice") output.longest_row = input.longest_row;
  if (name == "Max" && !output.values && output.shape.elements() == 1 && input.ranges.size() == 1) {
    const Dim reach = reach_of(op, 0);
    if (reach > 0) output.values = Values{reach - 1};
  }
}

}  // namespace graphplace::shapes
