// Ops whose result is a walk through their input.

#include "analysis/shapes/common.h"
#include "replay/describe/node_view.h"
#include "tensorflow/ops/strided_slice.h"

namespace graphplace::replay {
namespace {

class WalkBuilder {
 public:
  WalkBuilder(const Shape& array, Element element)
      : kernel_{.family = Family::rearrange, .element = element} {
    kernel_.rearrange.array = dims_of(array);
  }

  // The next axis of the walk.
  WalkBuilder& go(int64_t count, int along, int64_t step = 1) {
    Rearrange& op = kernel_.rearrange;
    if (count == 1) return *this;
    if (along >= op.array.rank) throw Unsupported{"its shapes do not match"};
    if (op.walk.rank == kMaxRank) throw Unsupported{"it moves along more than 8 axes"};
    op.along[op.walk.rank] = along;
    op.step[op.walk.rank] = step;
    op.walk.size[op.walk.rank++] = count;
    return *this;
  }

  // A start that depends on data changes no cost.
  WalkBuilder& start(int along, int64_t at) {
    if (along >= kernel_.rearrange.array.rank) throw Unsupported{"its shapes do not match"};
    kernel_.rearrange.origin[along] = at == kUnknownValue ? 0 : at;
    return *this;
  }

  Task gathers() const { return {kernel_}; }
  Task scatters() {
    kernel_.rearrange.scatters = true;
    return {kernel_};
  }

 private:
  Kernel kernel_;
};

WalkBuilder through_input(const NodeView& op) { return {op.input(0), op.moved_result()}; }

Task copy(const NodeView& op) {
  const bool assigns = op.op().starts_with("Assign");
  const int64_t count = count_of(assigns ? op.input(1) : op.output());
  return WalkBuilder({count}, assigns ? NodeView::moved(op.dtype(1)) : op.moved_result())
      .go(count, 0)
      .gathers();
}

Task fill(const NodeView& op) {
  return WalkBuilder({1}, op.moved_result()).go(count_of(op.output()), 0, 0).gathers();
}

Task transpose(const NodeView& op) {
  WalkBuilder walk = through_input(op);
  const Shape shape = op.input(0);
  for (const int64_t from : op.values(1, "order is")) {
    const int axis = shapes::normalized_axis(from, shape.rank());
    walk.go(shape[axis], axis);
  }
  return walk.gathers();
}

// Tile and BroadcastTo.
Task repeat(const NodeView& op) {
  const Shape result = op.output(), given = of_rank(op.input(0), 0, result.rank());
  const Shape shape = Shape(std::vector<Dim>(result.rank() - given.rank(), 1)) + given;
  WalkBuilder walk(shape, op.moved_result());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    walk.go(result[axis] / shape[axis], axis, 0).go(shape[axis], axis);
  }
  return walk.gathers();
}

Task slice(const NodeView& op) {
  WalkBuilder walk = through_input(op);
  const Shape result = op.output();
  for (int axis = 0; axis < result.rank(); ++axis) {
    walk.start(axis, op.value_at(1, axis)).go(result[axis], axis);
  }
  return walk.gathers();
}

Task pad(const NodeView& op) {
  WalkBuilder walk = through_input(op);
  const Shape result = op.output();
  for (int axis = 0; axis < result.rank(); ++axis) {
    const int64_t before = op.value_at(1, 2 * axis);
    walk.start(axis, before == kUnknownValue ? 0 : -before).go(result[axis], axis);
  }
  return walk.gathers();
}

Task strided_slice(const NodeView& op) {
  const bool is_gradient = op.is("StridedSliceGrad");
  const Shape whole = is_gradient ? op.output() : op.input(0);
  const shapes::Slicing slicing =
      shapes::slice_by_strides(op.shaped.typed, op.node, whole, count_of(op.input(1)),
                               [&](int input, int entry) { return op.value_at(input, entry); });
  NodeView::usable(slicing.shape);
  WalkBuilder walk(whole, op.moved_result());
  for (int axis = 0; const shapes::Span& span : slicing.spans) {
    walk.start(axis, span.start).go(span.count, axis, span.stride);
    ++axis;
  }
  return is_gradient ? walk.scatters() : walk.gathers();
}

Task reverse(const NodeView& op) {
  WalkBuilder walk = through_input(op);
  const Shape shape = op.input(0);
  const std::vector<bool> flips = shapes::reduced_axes(op.values(1, "axes are"), shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    walk.start(axis, flips[axis] ? shape[axis] - 1 : 0).go(shape[axis], axis, flips[axis] ? -1 : 1);
  }
  return walk.gathers();
}

// Both walk the batched side: each place in a block, then each image, then each block.
Task space_and_batch(const NodeView& op) {
  const bool to_batch = op.op().starts_with("Space"), is_general = op.op().ends_with("ND");
  const Values blocks = is_general ? op.values(1, "blocks are")
                                   : Values(2, op.attr("block_size").integer().value_or(1));
  const Values margins = op.values(is_general ? 2 : 1, "margins are");
  const auto spatial = static_cast<int>(blocks.size());
  const Shape space = of_rank(to_batch ? op.input(0) : op.output(), spatial + 1);
  const Shape batched = of_rank(to_batch ? op.output() : op.input(0), space.rank(), space.rank());
  if (margins.size() != 2 * blocks.size()) throw Unsupported{"its shapes do not match"};
  WalkBuilder walk(space, op.moved_result());
  for (int i = 0; i < spatial; ++i) walk.start(i + 1, -margins[2 * i]).go(blocks[i], i + 1);
  walk.go(space[0], 0);
  for (int axis = 1; axis < space.rank(); ++axis) {
    walk.go(batched[axis], axis, axis <= spatial ? blocks[axis - 1] : 1);
  }
  return to_batch ? walk.gathers() : walk.scatters();
}

constexpr OpRule kRearrangingRules[] = {
    {"Assign AssignVariableOp DeepCopy ReadVariableOp Snapshot", copy},
    {"Fill OnesLike ZerosLike", fill},
    {"Transpose", transpose},
    {"Tile BroadcastTo", repeat},
    {"Slice", slice},
    {"Pad PadV2", pad},
    {"StridedSlice StridedSliceGrad", strided_slice},
    {"ReverseV2", reverse},
    {"SpaceToBatch SpaceToBatchND BatchToSpace BatchToSpaceND", space_and_batch},
};

}  // namespace

std::span<const OpRule> rearranging_rules() { return kRearrangingRules; }

}  // namespace graphplace::replay
