#include <algorithm>
#include <set>

#include "graph/model.h"
#include "tensorflow/catalog/file_info.h"
#include "tensorflow/deploy/clones/clone_layout.h"
#include "tensorflow/deploy/refusal.h"
#include "tensorflow/shapes/inference.h"

namespace graphplace::tf::deploy {
namespace {

using Kind = CloneLayout::Kind;

// Marks the values of sparse gradients. A lookup's gradient makes them with a Reshape beside the
// indices, and aggregation only concatenates or forwards them.
std::vector<bool> find_slices(const Roles& roles) {
  const Graph& graph = roles.typed.graph();
  std::vector<bool> is_slices(graph.size());
  std::vector<NodeId> pending;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (!roles.is_gradient[node] || graph.op(node) != "Reshape") continue;
    const NodeId indices = graph.find(std::string(graph.name(node)) + "_1");
    if (indices != kNoNode && graph.op(indices) == "Reshape" &&
        is_floating(roles.typed.type({node}).dtype) &&
        !is_floating(roles.typed.type({indices}).dtype)) {
      pending.push_back(node);
    }
  }
  while (!pending.empty()) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (is_slices[node]) continue;
    is_slices[node] = true;
    for (const Use& use : graph.uses(node)) {
      const std::string_view op = graph.op(use.consumer);
      const bool forwards = roles.loops.flow(use.consumer) != Flow::plain || op == "Identity" ||
                            op == "ConcatV2" || op == "Cast";
      if (use.slot != kControl && forwards) pending.push_back(use.consumer);
    }
  }
  return is_slices;
}

// The indices that go with sparse values must be concatenated with them, batch or no batch.
void clone_indices(const Roles& roles, const std::vector<bool>& is_slices, Cloning& cloning) {
  const Graph& graph = roles.typed.graph();
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (!is_slices[node] || !cloning.is_cloned[node] || graph.op(node) != "Reshape") continue;
    const NodeId indices = graph.find(std::string(graph.name(node)) + "_1");
    if (cloning.is_cloned[indices]) continue;
    const std::vector<bool> follows = graph.downstream({indices});
    for (NodeId other = 0; other < graph.size(); ++other) {
      if (follows[other] && roles.is_gradient[other]) cloning.is_cloned[other] = true;
    }
  }
}

// Other sparse gradients show by their shape: no variable's, with a row for each index.
void find_slices_by_shape(const Roles& roles, const ShapedGraph& shaped, Cloning& cloning) {
  const TypedGraph& typed = roles.typed;
  const Graph& source = typed.model().source->graph;
  std::set<std::vector<Dim>> dense;
  for (const Graph* graph : {&source, &typed.graph()}) {
    for (NodeId node = 0; node < graph->size(); ++node) {
      if (is_variable_op(graph->op(node))) dense.insert(graph->attr(node, "shape").shape().dims());
    }
  }
  std::set<Dim> index_counts = {kUnknownDim};
  std::vector<Port> averaged;
  for (NodeId node = 0; node < typed.graph().size(); ++node) {
    for (int32_t slot = 0; roles.is_gradient[node] && slot < typed.output_count(node); ++slot) {
      const Kind kind = cloning.spreads[typed.tensor({node, slot})].kind;
      const Shape& shape = shaped.shape({node, slot});
      if (kind == Kind::rows && shape.rank() == 1) index_counts.insert(shape[0]);
      if (kind == Kind::average) averaged.push_back({node, slot});
    }
  }
  for (const Port& port : averaged) {
    const Shape& shape = shaped.shape(port);
    if (shape.rank() > 0 && index_counts.contains(shape[0]) && !dense.contains(shape.dims()))
      cloning.spreads[typed.tensor(port)].kind = Kind::slices;
  }
}

bool trains_a_variable(const Roles& roles, NodeId node) {
  const Graph& graph = roles.typed.graph();
  const std::string_view op = graph.op(node);
  if (is_optimizer_op(op)) return true;
  if (!roles.has_effect(node) || is_summary_op(op) || graph.data_inputs(node).empty()) return false;
  const auto& trainable = roles.typed.model().collection("trainable_variables");
  return (!roles.has_gradients && op.find("Scatter") != std::string_view::npos) ||
         (op.starts_with("AssignSub") &&
          std::ranges::count(trainable, graph.inputs(node).front().node) > 0);
}

}  // namespace

Cloning find_pass(const Roles& roles, const BatchInputs& inputs) {
  const Graph& graph = roles.typed.graph();
  std::vector<NodeId> sources;
  for (const auto& entry : inputs.tensors) sources.push_back(entry.first.node);
  Cloning cloning{.is_cloned = std::vector<bool>(graph.size()),
                  .reads_parts = std::vector<bool>(graph.size()),
                  .is_after_batch = graph.downstream(sources),
                  .spreads = std::vector<CloneLayout>(roles.typed.tensor_count())};
  std::vector<bool> unit_is_cloned(graph.size());
  for (const NodeId node : graph.order()) {
    if (!cloning.is_after_batch[node] || roles.optimizes[node] || roles.has_effect(node)) continue;
    bool reads_clone = roles.trains[node];
    for (const Port& input : graph.data_inputs(node))
      reads_clone = reads_clone || cloning.is_cloned[input.node] || inputs.tensors.contains(input);
    cloning.is_cloned[node] = reads_clone || roles.unit[node] != kNoNode;
    if (roles.unit[node] != kNoNode) unit_is_cloned[roles.unit[node]] = true;
  }
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (roles.unit[node] != kNoNode) cloning.is_cloned[node] = unit_is_cloned[roles.unit[node]];
  }
  for (const NodeId source : sources) cloning.is_cloned[source] = !inputs.is_split;
  return cloning;
}

Cloning clone_with_own_batches(const Roles& roles, const BatchInputs& inputs,
                               const std::string& place) {
  const TypedGraph& typed = roles.typed;
  const Graph& graph = typed.graph();
  Cloning cloning = find_pass(roles, inputs);
  const std::vector<bool> is_slices = find_slices(roles);
  clone_indices(roles, is_slices, cloning);
  InputShapes flags = inputs.given;
  flags.batch = inputs.fixed.value_or(kProbeBatches[0]);
  const Shapes shapes = infer_shapes(typed, flags);
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (cloning.is_after_batch[node] && !roles.optimizes[node] && trains_a_variable(roles, node)) {
      refuse(place, typed.model(), node, "applies a gradient that tf.gradients did not name",
             R"(add "inputs": "split" to the deployment, which needs no names)");
    }
    if (!cloning.is_cloned[node]) continue;
    for (int32_t slot = 0; slot < typed.output_count(node); ++slot) {
      const TensorId tensor = typed.tensor({node, slot});
      const Shape& shape = shapes.tensors[tensor].shape;
      const bool is_float = is_floating(typed.type({node, slot}).dtype);
      Kind& kind = cloning.spreads[tensor].kind;
      if (roles.is_gradient[node] && is_float) {
        kind = is_slices[node] ? Kind::slices : Kind::average;
      } else if (roles.is_gradient[node]) {
        const auto& values = shapes.tensors[tensor].values;
        const bool is_shape = values &&
                              std::count(values->begin(), values->end(), kUnknownValue) == 0 &&
                              graph.op(node) != "Reshape" && graph.op(node) != "ConcatV2";
        kind = is_shape || (shape.has_rank() && shape.rank() != 1) ? Kind::local : Kind::rows;
      } else if (shape.rank() > 0 && shape[0] == flags.batch) {
        kind = Kind::rows;
      } else {
        kind = is_float && shape == Shape::scalar() ? Kind::average : Kind::local;
      }
    }
  }
  find_slices_by_shape(roles, {typed, shapes}, cloning);
  cloning.has_own_batches = true;
  return cloning;
}

}  // namespace graphplace::tf::deploy
