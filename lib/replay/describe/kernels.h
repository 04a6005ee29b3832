#pragma once

#include <vector>

#include "replay/common/conventions.h"
#include "replay/describe/node_view.h"

// What the replay rules of any framework's ops are made from.
namespace graphplace::replay {

// An operand that lines up with the result from that axis on, and not from the last one back.
struct Alignment {
  int input = -1, axis = 0;
};
Task elementwise(const NodeView& op, Formula formula, Alignment alignment = {});
template <Formula kFormula>
Task formula(const NodeView& op) {
  return elementwise(op, kFormula);
}

Task describe_cast(const NodeView& op);
// As a cast: the scale adds no traffic.
Task describe_quantizing(const NodeView& op);
Task describe_fill(const NodeView& op);
// Of input 0, broadcast or tiled to the result.
Task describe_repeat(const NodeView& op);

// `a` and `b` are the operands as they are multiplied, and so after any transposing.
Task matmul_of(const NodeView& op, const Shape& a, const Shape& b, bool transposes_a,
               bool transposes_b);
Task describe_einsum(const NodeView& op);

// Whatever the kind, a result of integers is uniform.
Task random_of(const NodeView& op, Random::Kind kind);
template <Random::Kind kKind>
Task describe_random(const NodeView& op) {
  return random_of(op, kKind);
}

// Of input 0. The sizes of `resample` are filled in.
Task resample_of(const NodeView& op, Resample resample);

// From space to depth, or back. In the depth, a block's places come before or after its channels.
Task space_and_depth_of(const NodeView& op, bool to_depth, std::optional<int64_t> block_size,
                        bool channels_first, bool places_last = false);

// Picks what lies below the first `depth` axes of the table.
Task gather_below(const NodeView& op, const Shape& table, int depth);

Task reduce_input(const NodeView& op, Reduce::Kind kind, const std::vector<bool>& is_reduced);

// A concatenation or a split: the whole is cut along `axis`. Empty pieces cost nothing.
Task pieces(Family family, Element element, const Shape& whole, int axis,
            const std::vector<Shape>& shapes);
int axis_attribute(const NodeView& op, const Shape& whole);

// `gradient` and `indices` are positions among the inputs. Each index names a row, or with
// `takes_tuples` what lies below as many axes.
Task update_of(const NodeView& op, int gradient, const Update& update);
Update by_rows(const NodeView& op, Optimizer optimizer, const Shape& variable, int gradient,
               int indices, bool takes_tuples);
template <int kTerms, int kIndices, bool kTakesTuples = false>
Task describe_sum_into_zeros(const NodeView& op) {
  Update update = by_rows(op, Optimizer::add, op.output(), kTerms, kIndices, kTakesTuples);
  update.from_zero = true;
  return update_of(op, kTerms, update);
}

// The inputs are the tensor, tuples of indices and the updates.
template <Optimizer kOptimizer>
Task describe_tensor_scatter(const NodeView& op) {
  Update update = by_rows(op, kOptimizer, op.input(0), 2, 1, true);
  update.from_copy = true;
  return update_of(op, 2, update);
}

// For ops whose result is a walk through their input.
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

inline WalkBuilder through_input(const NodeView& op) { return {op.input(0), op.moved_result()}; }

template <int kInput>
Task describe_copy(const NodeView& op) {
  const int64_t count = count_of(kInput > 0 ? op.input(kInput) : op.output());
  return WalkBuilder({count}, kInput > 0 ? NodeView::moved(op.dtype(kInput)) : op.moved_result())
      .go(count, 0)
      .gathers();
}

}  // namespace graphplace::replay
