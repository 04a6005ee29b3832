#include "deploy/row_order.h"

#include <algorithm>

#include "base/text.h"

namespace graphplace::deploy {

using Kind = Spread::Kind;

bool RowOrder::is_orderless() const {
  const std::string_view op = shaped.graph().op(port.node);
  if (!reads_rows()) {
    const Shape input = shaped.input_shape(port.node, 0);
    return op == "Tile" ? axis < input.rank() && input[axis] == 1
                        : is_one_of(op, "Fill BroadcastTo") || is_random_op(op);
  }
  return !is_one_of(op, "ConcatV2 Pack") &&
         std::all_of(inputs.begin(), inputs.end(), [](const Spread& input) {
           return input.kind != Kind::rows || input.is_orderless;
         });
}

bool RowOrder::is_reordered() const {
  const std::string_view op = shaped.graph().op(port.node);
  const Shape& shape = shaped.shape(port);
  if (shape[axis] == kProbeBatches[0]) return false;
  if (reads_reordered()) return true;
  if (!reads_rows()) return !is_one_of(op, "Range Tile");
  if (op != "Reshape") return !reads_as_many_in_order();
  return shaped.input_shape(port.node, 0).slice(0, inputs[0].axis).elements() !=
         shape.slice(0, axis).elements();
}

bool RowOrder::pairs_two_orders() const {
  return shaped.shape(port)[axis] != kProbeBatches[0] && reads_reordered() &&
         reads_as_many_in_order();
}

bool RowOrder::keeps_examples_apart() const {
  const Shape from = shaped.input_shape(port.node, 0);
  const Spread& input = inputs[0];
  return input.kind != Kind::rows || input.is_reordered || input.is_orderless ||
         deploy::keeps_examples_apart(from, input.axis, shaped.shape(port), axis, kProbeBatches[0]);
}

bool RowOrder::splits_reordered_rows() const {
  const Shape from = shaped.input_shape(port.node, 0);
  const Spread& input = inputs[0];
  return input.is_reordered && input.axis < from.rank() && from[input.axis] > 0 &&
         shaped.shape(port)[axis] % from[input.axis] != 0;
}

bool RowOrder::reads_rows() const {
  return std::any_of(inputs.begin(), inputs.end(),
                     [](const Spread& input) { return input.kind == Kind::rows; });
}

bool RowOrder::reads_reordered() const {
  return std::any_of(inputs.begin(), inputs.end(),
                     [](const Spread& input) { return input.is_reordered; });
}

bool RowOrder::reads_as_many_in_order() const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Spread& input = inputs[i];
    const Shape shape = shaped.input_shape(port.node, i);
    if (input.kind == Kind::rows && !input.is_reordered && !input.is_orderless &&
        input.axis < shape.rank() && shape[input.axis] == shaped.shape(port)[axis]) {
      return true;
    }
  }
  return false;
}

}  // namespace graphplace::deploy
