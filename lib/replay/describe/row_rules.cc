// Ops that copy whole rows.

#include "analysis/shapes/context.h"
#include "replay/describe/node_view.h"

namespace graphplace::replay {
namespace {

// The whole is cut along `axis`. Empty pieces cost nothing.
Task pieces(Family family, Element element, const Shape& whole, int axis,
            const std::vector<Shape>& shapes) {
  const int64_t rows = count_of(whole.slice(0, axis));
  Task task = {{.family = family, .element = element, .pieces = {rows}}};
  for (const Shape& piece : shapes) {
    if (piece.elements() != 0)
      task.piece_widths.push_back(count_of(NodeView::usable(piece)) / rows);
  }
  return task;
}

int axis_attribute(const NodeView& op, const Shape& whole) {
  return shapes::normalized_axis(op.attr("axis").integer().value_or(0), whole.rank());
}

Task concat(const NodeView& op) {
  const Shape whole = op.output();
  const int axis_input = op.is("Concat") ? 0 : op.is("ConcatV2") ? op.input_count() - 1 : -1;
  std::vector<Shape> shapes;
  for (int i = 0; i < op.input_count(); ++i) {
    if (i != axis_input) shapes.push_back(op.shaped.input_shape(op.node, i));
  }
  return pieces(Family::concat, op.moved_result(), whole,
                axis_input < 0 ? axis_attribute(op, whole) : op.axis(axis_input, whole.rank()),
                shapes);
}

Task split(const NodeView& op) {
  const Shape whole = op.input(op.is("Split") ? 1 : 0);
  std::vector<Shape> shapes(op.shaped.typed.output_count(op.node));
  for (int32_t slot = 0; Shape & piece : shapes) piece = op.shaped.shape({op.node, slot++});
  const int axis =
      op.is("Unpack") ? axis_attribute(op, whole) : op.axis(op.is("Split") ? 0 : 2, whole.rank());
  return pieces(Family::split, op.moved_result(), whole, axis, shapes);
}

// Between a tensor and the list or array of its rows.
Task restack(const NodeView& op) {
  constexpr int64_t kMostPieces = 1 << 16;
  const int input = op.is("TensorArrayScatterV3") ? 2 : op.is("TensorListFromTensor") ? 0 : -1;
  const Shape whole = of_rank(input < 0 ? op.output() : op.input(input), 1);
  if (whole[0] > kMostPieces) throw Unsupported{"it has more than 65,536 pieces"};
  return pieces(input < 0 ? Family::concat : Family::split,
                input < 0 ? op.moved_result() : NodeView::moved(op.dtype(input)), whole, 0,
                std::vector(whole[0], whole.slice(1)));
}

// With batch_dims, every table of the batch is given the same indices, which costs the same.
Task gather(const NodeView& op) {
  const Shape table = of_rank(op.variable(0), 1);
  const int64_t batch_dims = op.attr("batch_dims").integer().value_or(0);
  const int axis = op.is("GatherV2") ? op.axis(2, table.rank())
                                     : shapes::normalized_axis(batch_dims, table.rank());
  const int64_t outer = count_of(table.slice(0, axis)), width = count_of(table.slice(axis + 1));
  return {{.family = Family::gather,
           .element = op.moved_result(),
           .gather = {outer, table[axis], width, count_of(op.output()) / outer / width}}};
}

Task gather_by_tuples(const NodeView& op) {
  const Shape table = op.variable(0), indices = of_rank(op.input(1), 1);
  const auto depth = static_cast<int>(std::min<int64_t>(indices.dims().back(), table.rank()));
  return {{.family = Family::gather,
           .element = op.moved_result(),
           .gather = {1, count_of(table.slice(0, depth)), count_of(table.slice(depth)),
                      count_of(indices) / indices.dims().back()}}};
}

constexpr OpRule kRowRules[] = {
    {"Concat ConcatV2 Pack", concat},
    {"Split SplitV Unpack", split},
    {"TensorArrayGatherV3 TensorArrayScatterV3 TensorListFromTensor TensorListStack", restack},
    {"Gather GatherV2 ResourceGather", gather},
    {"GatherNd", gather_by_tuples},
};

}  // namespace

std::span<const OpRule> row_rules() { return kRowRules; }

}  // namespace graphplace::replay
