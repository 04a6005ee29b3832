#include "tensorflow/deploy/batches/batch_inputs.h"

#include <algorithm>

#include "tensorflow/deploy/refusal.h"
#include "tensorflow/shapes/inference.h"

namespace graphplace::tf::deploy {
namespace {

using Inputs = std::map<Port, BatchInputs::Input>;

bool draws_batches(std::string_view op) {
  return op.starts_with("QueueDequeue") || op == "IteratorGetNext" || op == "IteratorGetNextSync";
}

// What fills a queue, a dataset or a variable is not part of the step.
std::vector<bool> find_preparation(const Roles& roles) {
  const Graph& graph = roles.typed.graph();
  std::vector<NodeId> fillers;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (graph.op(node).starts_with("QueueEnqueue") || roles.typed.is_dataset(node))
      fillers.push_back(node);
  }
  return graph.upstream(fillers);
}

bool is_only_stored(const Roles& roles, NodeId node) {
  const auto uses = roles.typed.graph().uses(node);
  return std::ranges::all_of(uses, [&](const Use& use) { return roles.has_effect(use.consumer); });
}

int first_open_axis(const Shape& shape) {
  return static_cast<int>(std::ranges::find(shape.dims(), kUnknownDim) - shape.dims().begin());
}

struct Candidates {
  Inputs drawn, open, closed;
  std::vector<NodeId> unshaped;
};

Candidates find_candidates(const Roles& roles, const InputShapes& given) {
  const TypedGraph& typed = roles.typed;
  const Graph& graph = typed.graph();
  const Shapes declared = infer_shapes(typed, {});
  const std::vector<bool> prepares = find_preparation(roles);
  Candidates found;
  for (NodeId node = 0; node < graph.size(); ++node) {
    const bool is_fed = graph.op(node).starts_with("Placeholder");
    if ((!is_fed && !draws_batches(graph.op(node))) || roles.unit[node] != kNoNode) continue;
    if ((prepares[node] && !roles.trains[node]) || is_only_stored(roles, node)) continue;
    const bool is_of_step = roles.trains[node] || !roles.has_gradients;
    for (int32_t slot = 0; slot < typed.output_count(node); ++slot) {
      const Port port{node, slot};
      Shape shape =
          is_fed ? graph.attr(node, "shape").shape() : declared.tensors[typed.tensor(port)].shape;
      const auto flag = given.fixed.find(port);
      const int axis = shape.is_known() ? 0 : first_open_axis(shape);
      const bool is_open = !shape.is_known();
      if (flag != given.fixed.end() && flag->second.rank() > axis && is_open) {
        shape = flag->second;
        shape[axis] = kUnknownDim;
      }
      if (!is_fed && is_of_step) found.drawn[port] = {shape, 0};
      if (is_fed && !shape.has_rank() && flag == given.fixed.end()) found.unshaped.push_back(node);
      if (!is_fed || shape.rank() == 0) continue;
      if (is_open) found.open[port] = {shape, axis};
      if (!is_open && is_of_step && graph.op(node) == "Placeholder") found.closed[port] = {shape};
    }
  }
  return found;
}

void refuse_unsplittable(const Roles& roles, const Deployment& deployment, BatchInputs& inputs,
                         const Inputs& open) {
  const Model& model = roles.typed.model();
  for (const auto& entry : open) {
    if (inputs.is_split || !roles.trains[entry.first.node]) continue;
    refuse(deployment.place, model, entry.first.node,
           "is fed one batch, while each clone would draw another",
           R"(add "inputs": "split" to the deployment)");
  }
  for (const auto& entry : inputs.given.sparse_parts) {
    if (!inputs.is_split || !inputs.tensors.contains(entry.first)) continue;
    refuse(deployment.place, model, entry.first.node,
           "is part of a sparse input, which cannot be split by rows",
           "feed a padded dense tensor, or let each clone draw from an iterator");
  }
  for (NodeId node = 0; inputs.tensors.empty() && node < model.graph.size(); ++node) {
    if (roles.typed.is_call(node)) {
      refuse(deployment.place, model, node, "is a call that is not inlined, and may hide the step",
             "trace the step without jit_compile and _noinline");
    }
    if (roles.unit[node] != kNoNode && draws_batches(model.graph.op(node))) {
      refuse(deployment.place, model, node, "draws the batches inside a loop",
             "save one step, which takes its batch as arguments");
    }
  }
  if (inputs.tensors.empty()) {
    throw Error(deployment.place,
                fmt::format("{} has no input with a batch to share among clones", model.file),
                "give a placeholder's shape with --input NAME=Bx784, or set num_clones to 1");
  }
  if (inputs.is_split && inputs.fixed && *inputs.fixed < deployment.clones) {
    refuse(deployment.place, model, inputs.tensors.begin()->first.node,
           fmt::format("has a fixed batch of {}, too few for {} clones", *inputs.fixed,
                       deployment.clones),
           "export the graph with an open batch size, or lower num_clones");
  }
}

}  // namespace

BatchInputs find_batch_inputs(const Roles& roles, const Deployment& deployment,
                              const ShapeOptions& flags) {
  BatchInputs inputs;
  // Other names may be of nodes that the rewrite has yet to make.
  ShapeOptions own{.batch = flags.batch.value_or(1)};
  for (const TensorShape& given : flags.inputs) {
    if (!given.tensor.starts_with("clone_")) own.inputs.push_back(given);
  }
  inputs.given = resolve_inputs(roles.typed, own);
  Candidates found = find_candidates(roles, inputs.given);
  inputs.is_split = found.drawn.empty() || deployment.inputs == Deployment::Inputs::split;
  inputs.tensors = found.drawn;
  if (inputs.is_split) {
    std::erase_if(inputs.tensors, [](const auto& entry) { return entry.second.shape.rank() == 0; });
    inputs.tensors.insert(found.open.begin(), found.open.end());
    (inputs.tensors.empty() ? inputs.tensors : inputs.closed) = found.closed;
    inputs.unshaped = found.unshaped;
  }
  if (!inputs.tensors.empty()) {
    const BatchInputs::Input& first = inputs.tensors.begin()->second;
    if (first.shape.rank() > 0 && first.shape[first.axis] != kUnknownDim)
      inputs.fixed = first.shape[first.axis];
  }
  if (inputs.is_split) {
    std::erase_if(inputs.tensors, [&](const auto& entry) {
      const Dim size = entry.second.shape[entry.second.axis];
      return size != kUnknownDim && size != inputs.fixed;
    });
  }
  if (deployment.clones > 1) refuse_unsplittable(roles, deployment, inputs, found.open);
  return inputs;
}

}  // namespace graphplace::tf::deploy
