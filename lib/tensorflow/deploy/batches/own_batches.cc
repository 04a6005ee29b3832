#include <algorithm>
#include <set>

#include "base/text.h"
#include "graph/model.h"
#include "tensorflow/deploy/clones/clone_layout.h"
#include "tensorflow/deploy/draft.h"
#include "tensorflow/ops/ops.h"
#include "tensorflow/passes/editing.h"
#include "tensorflow/shapes/inference.h"

namespace graphplace::tf::deploy {
namespace {

using Kind = CloneLayout::Kind;

// Marks the values of sparse gradients. A lookup's gradient makes them with a Reshape beside the
// indices, and aggregation only concatenates or forwards them.
std::vector<bool> find_slices(const Roles& roles) {
  const Graph& graph = roles.graph;
  std::vector<bool> is_slices(graph.size());
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (!roles.is_gradient[node] || graph.op(node) != "Reshape") continue;
    const NodeId indices = graph.find(std::string(graph.name(node)) + "_1");
    if (indices == kNoNode || graph.op(indices) != "Reshape" ||
        !is_floating(roles.typed.type({node}).dtype) ||
        is_floating(roles.typed.type({indices}).dtype))
      continue;
    is_slices[node] = true;
    follow_uses(graph, node, [&](const Use& use) {
      const bool forwards = roles.loops.flow(use.consumer) != Flow::plain ||
                            is_one_of(graph.op(use.consumer), "Cast ConcatV2 Identity");
      if (use.slot == kControl || !forwards || is_slices[use.consumer]) return false;
      is_slices[use.consumer] = true;
      return true;
    });
  }
  return is_slices;
}

// The indices that go with sparse values must be concatenated with them, batch or no batch.
void clone_indices(const Roles& roles, const std::vector<bool>& is_slices, Cloning& cloning) {
  const Graph& graph = roles.graph;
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
      if (graph->is_variable(node)) dense.insert(declared_shape(*graph, node).dims());
    }
  }
  std::set<Dim> index_counts = {kUnknownDim};
  std::vector<Port> averaged;
  for (NodeId node = 0; node < typed.graph().size(); ++node) {
    for (int32_t slot = 0; roles.is_gradient[node] && slot < typed.output_count(node); ++slot) {
      const Kind kind = cloning.layouts[typed.tensor({node, slot})].kind;
      const Shape& shape = shaped.shape({node, slot});
      if (kind == Kind::rows && shape.rank() == 1) index_counts.insert(shape[0]);
      if (kind == Kind::average) averaged.push_back({node, slot});
    }
  }
  for (const Port& port : averaged) {
    const Shape& shape = shaped.shape(port);
    if (shape.rank() > 0 && index_counts.contains(shape[0]) && !dense.contains(shape.dims()))
      cloning.layouts[typed.tensor(port)].kind = Kind::slices;
  }
}

bool trains_a_variable(const Roles& roles, NodeId node) {
  const Graph& graph = roles.graph;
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
  const Graph& graph = roles.graph;
  std::vector<NodeId> sources;
  for (const auto& entry : inputs.tensors) sources.push_back(entry.first.node);
  Cloning cloning{.is_cloned = std::vector<bool>(graph.size()),
                  .reads_parts = std::vector<bool>(graph.size()),
                  .is_after_batch = graph.downstream(sources),
                  .layouts = std::vector<CloneLayout>(roles.typed.tensor_count())};
  for (const NodeId node : graph.order()) {
    if (!cloning.is_after_batch[node] || roles.optimizes[node] || roles.has_effect(node)) continue;
    bool reads_clone = roles.trains[node];
    for (const Port& input : graph.data_inputs(node))
      reads_clone = reads_clone || cloning.is_cloned[input.node] || inputs.tensors.contains(input);
    cloning.is_cloned[node] = reads_clone || roles.is_in_unit(node);
  }
  roles.mark_whole_units(cloning.is_cloned);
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
      Kind& kind = cloning.layouts[tensor].kind;
      if (roles.is_gradient[node] && is_float) {
        kind = is_slices[node] ? Kind::slices : Kind::average;
      } else if (roles.is_gradient[node]) {
        const bool is_shape = are_known(shapes.tensors[tensor].values) &&
                              !is_one_of(graph.op(node), "ConcatV2 Reshape");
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
