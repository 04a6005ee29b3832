#include "tensorflow/grappler/declared_shapes.h"

#include <algorithm>

#include "analysis/shapes/common.h"
#include "analysis/shapes/input_shapes.h"
#include "base/text.h"
#include "tensorflow/shapes/inference.h"

namespace graphplace::tf::grappler {

namespace {

Shapes infer_as_declared(const TypedGraph& typed) {
  InputShapes inputs = resolve_inputs(typed, {});
  // An iterator yields what it declares, whatever its dataset is known to give.
  inputs.amend = [&](Shapes&, NodeId node, std::vector<TensorFacts>& outputs) {
    if (typed.graph().role(node) != Role::next_element) return;
    const std::vector<Shape> declared = typed.attr(node, "output_shapes").shapes();
    for (size_t i = 0; i < std::min(declared.size(), outputs.size()); ++i)
      outputs[i].shape = declared[i];
  };
  return infer_tensors(typed, inputs);
}

bool has_open_values(const TensorFacts& facts) {
  return facts.values && std::ranges::count(*facts.values, kUnknownValue) > 0;
}

}  // namespace

DeclaredShapes::DeclaredShapes(const TypedGraph& typed)
    : typed_(typed), shapes_(infer_as_declared(typed)), symbols_(typed.tensor_count(), kNoNode) {
  for (const NodeId node : typed.graph().order()) {
    for (int32_t slot = 0; slot < typed.output_count(node); ++slot)
      symbols_[typed.tensor({node, slot})] = find_symbol({node, slot});
  }
}

NodeId DeclaredShapes::find_symbol(Port tensor) const {
  const Graph& graph = typed_.graph();
  const TensorFacts& facts = shaped().facts(tensor);
  const NodeId node = tensor.node;
  if (facts.shape.is_known() && !has_open_values(facts)) return kNoNode;
  const std::string_view op = graph.op(node);
  auto inputs = graph.data_inputs(node);
  if (facts.shape.is_known()) {
    // Grappler follows the sizes in a vector through these ops only.
    if (!is_one_of(op, "Cast Concat ConcatV2 Identity Pack Shape ShapeN Slice StridedSlice"))
      return node;
    if (op == "ShapeN" && tensor.slot < std::ssize(inputs)) inputs = inputs.subspan(tensor.slot, 1);
  } else if (inputs.size() == 2 && is_one_of(op, "BroadcastTo Reshape") &&
             symbol(inputs[1]) != kNoNode) {
    return symbol(inputs[1]);
  }
  NodeId found = kNoNode;
  for (const Port& input : inputs) {
    if (graph.is_back_edge(input.node, node) || symbol(input) == kNoNode) continue;
    // Either of two open sizes could be the 1 that is broadcast.
    if (found != kNoNode && found != symbol(input) &&
        graph.record(node).shape.one == shapes::binary)
      return node;
    if (found == kNoNode) found = symbol(input);
  }
  return found == kNoNode ? node : found;
}

bool DeclaredShapes::are_equal(Port a, Port b, const ShapedGraph& actual) const {
  const Shape& shape = shaped().shape(a);
  return shape.has_rank() && shape == shaped().shape(b) &&
         (shape.is_known() || symbol(a) == symbol(b)) && actual.shape(a) == actual.shape(b);
}

}  // namespace graphplace::tf::grappler
