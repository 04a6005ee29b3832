// Ops that combine many elements.

#include "analysis/shapes/common.h"
#include "replay/describe/node_view.h"

namespace graphplace::replay {
namespace {

Task reduce(const NodeView& op, Reduce::Kind kind, const std::vector<bool>& is_reduced) {
  const Shape shape = op.input(0);
  Reduce view = {kind};
  // Filled from the last axis, so that kept and reduced ones take turns.
  int64_t* const runs[] = {&view.inner, &view.columns, &view.rows, &view.outer, &view.layers};
  size_t run = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    if (is_reduced[axis] != (run % 2 == 0)) ++run;
    if (run == std::size(runs)) throw Unsupported{"its kept and reduced axes alternate too often"};
    *runs[run] *= shape[axis];
  }
  return {{.family = Family::reduce, .element = op.floating(0), .reduce = view}};
}

template <Reduce::Kind kind>
Task over_axes(const NodeView& op) {
  return reduce(op, kind, shapes::reduced_axes(op.values(1, "axes are"), op.input(0).rank()));
}

Task l2_loss(const NodeView& op) {
  return reduce(op, Reduce::Kind::l2_loss, std::vector<bool>(op.input(0).rank(), true));
}

Task bias_gradient(const NodeView& op) {
  const int rank = of_rank(op.input(0), 2).rank();
  std::vector<bool> is_reduced(rank, true);
  is_reduced[op.is_channels_first() ? 1 : rank - 1] = false;
  return reduce(op, Reduce::Kind::sum, is_reduced);
}

template <Softmax::Kind kind>
Task softmax(const NodeView& op) {
  const Shape logits = of_rank(op.input(0), 1);
  const int64_t columns = logits.dims().back();
  return {{.family = Family::softmax,
           .element = op.floating(0),
           .softmax = {kind, count_of(logits) / columns, columns}}};
}

template <SegmentSum::Divisor divisor>
Task segment_sum(const NodeView& op) {
  const Shape table = of_rank(op.input(0), 1);
  return {{.family = Family::segment_sum,
           .element = op.floating(0),
           .segment_sum = {table[0], count_of(table.slice(1)), count_of(op.input(1)),
                           of_rank(op.output(), 1)[0], op.op().starts_with("Sparse"), divisor}}};
}

Task top_k(const NodeView& op) {
  const Shape data = of_rank(op.input(0), 1);
  if (op.is("ArgMax") && op.axis(1, data.rank()) != data.rank() - 1) {
    throw Unsupported{"its axis is not the last"};
  }
  const int64_t columns = data.dims().back(), rows = count_of(data) / columns;
  return {{.family = Family::top_k,
           .element = op.floating(0),
           .top_k = {rows, columns, count_of(op.output()) / rows}}};
}

constexpr OpRule kReductionRules[] = {
    {"Sum", over_axes<Reduce::Kind::sum>},
    {"Mean", over_axes<Reduce::Kind::mean>},
    {"Max", over_axes<Reduce::Kind::maximum>},
    {"Min", over_axes<Reduce::Kind::minimum>},
    {"L2Loss", l2_loss},
    {"BiasAddGrad", bias_gradient},
    {"Softmax", softmax<Softmax::Kind::plain>},
    {"LogSoftmax", softmax<Softmax::Kind::log>},
    {"SoftmaxCrossEntropyWithLogits", softmax<Softmax::Kind::cross_entropy>},
    {"SparseSoftmaxCrossEntropyWithLogits", softmax<Softmax::Kind::sparse_cross_entropy>},
    {"SegmentSum SparseSegmentSum SparseSegmentSumWithNumSegments",
     segment_sum<SegmentSum::Divisor::one>},
    {"SegmentMean SparseSegmentMean SparseSegmentMeanWithNumSegments",
     segment_sum<SegmentSum::Divisor::count>},
    {"SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments",
     segment_sum<SegmentSum::Divisor::root_of_count>},
    {"TopK TopKV2 ArgMax", top_k},
};

}  // namespace

std::span<const OpRule> reduction_rules() { return kReductionRules; }

}  // namespace graphplace::replay
