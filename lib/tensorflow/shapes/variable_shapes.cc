#include "tensorflow/catalog/file_info.h"
#include "tensorflow/shapes/inference.h"

#include <algorithm>

namespace graphplace::tf {

bool is_restored(const Graph& graph, Port value) {
  return graph.op(graph.behind_identities(value).node).starts_with("Restore");
}

bool is_resizable(const TypedGraph& typed, NodeId variable) {
  const Graph& graph = typed.graph();
  const auto uses = graph.uses(variable);
  return std::ranges::any_of(uses, [&](const Use& use) {
    const auto inputs = graph.data_inputs(use.consumer);
    return use.input == 0 && graph.op(use.consumer) == "Assign" && inputs.size() == 2 &&
           !typed.attr(use.consumer, "validate_shape").is_true() && !is_restored(graph, inputs[1]);
  });
}

VariableShapeFinder::VariableShapeFinder(const TypedGraph& typed, const InputShapes& inputs)
    : typed_(typed), inputs_(inputs) {
  for (const auto* given : {&inputs.assumed, &inputs.fixed}) {
    for (const auto& [port, shape] : *given) {
      if (!typed.graph().is_variable(port.node)) continue;
      const Shape declared = typed.graph().attr(port.node, "shape").shape();
      const bool grows = declared.rank() > 0 && !unify(declared, shape);
      found_[port.node] = {grows ? relax(declared, shape) : shape, shape};
    }
  }
}

bool VariableShapeFinder::refine(const Shapes& shapes) {
  const ShapedGraph shaped{typed_, shapes};
  const Graph& graph = typed_.graph();
  std::map<NodeId, std::vector<NodeId>> assignments;
  for (NodeId node = 0; node < graph.size(); ++node) {
    const NodeId variable = assigned_variable(shaped, node);
    if (variable != kNoNode && !shapes.dead[node] &&
        !is_restored(graph, graph.data_inputs(node)[1]))
      assignments[variable].push_back(node);
  }
  bool has_changed = false;
  for (const auto& [variable, shape] : narrow_captured_shapes(shaped)) {
    found_[variable] = {shape, shape};
    has_changed = true;
  }
  for (const auto& [variable, writes] : assignments) {
    if (!inputs_.assumed.contains({variable, 0}) && !inputs_.fixed.contains({variable, 0}) &&
        !typed_.model().is_captured_variable(variable))
      has_changed |= refine_resized(shaped, variable, writes);
  }
  return has_changed;
}

bool VariableShapeFinder::refine_resized(const ShapedGraph& shaped, NodeId variable,
                                         const std::vector<NodeId>& writes) {
  // One that is still growing then feeds on itself.
  constexpr int kMostChanges = 4;
  const Graph& graph = typed_.graph();
  const Shape declared = graph.attr(variable, "shape").shape();
  // A checkpoint may give it a first value of any shape.
  if (!declared.is_known() && info(typed_.model()).has_object_graph) return false;
  std::optional<VariableShape> before;
  if (declared.is_known()) before = {declared, declared};
  if (found_.contains(variable)) before = found_[variable];
  if (before && !before->largest.is_known()) return false;

  std::optional<VariableShape> all = before;
  bool is_bounded = true;
  for (const NodeId write : writes) {
    const Port value = graph.data_inputs(write)[1];
    const Shape &shape = shaped.shape(value), &bound = shaped.bound(value);
    // Python checks what it assigns to a resource variable against the declared shape.
    const bool is_checked = typed_.attr(write, "validate_shape").is_true() ||
                            (graph.op(write) != "Assign" && unify(declared, shape));
    // A value that is computed from the variable is open until the variable has a first shape.
    if (declared.is_known() ? is_checked : !before && !bound.is_known()) continue;
    is_bounded &= bound.is_known();
    if (!all) all = {shape, bound};
    all->shape = relax(all->shape, shape);
    if (bound.elements() > all->largest.elements()) all->largest = bound;
  }
  if (all == before && is_bounded) return false;
  if (!is_bounded || ++changes_[variable] > kMostChanges) all->largest = all->shape;
  found_[variable] = *all;
  return true;
}

}  // namespace graphplace::tf
