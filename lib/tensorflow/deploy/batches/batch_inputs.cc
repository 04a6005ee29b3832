#include "tensorflow/deploy/batches/batch_inputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "graphplace/error.h"
#include "tensorflow/deploy/draft.h"
#include "tensorflow/passes/editing.h"
#include "tensorflow/shapes/inference.h"

namespace graphplace::tf::deploy {
namespace {

using Inputs = std::map<Port, BatchInputs::Input>;

bool draws_batches(std::string_view op) {
  return op.starts_with("QueueDequeue") || op == "IteratorGetNext" || op == "IteratorGetNextSync";
}

struct Candidates {
  Inputs drawn, open, closed;
  std::vector<NodeId> unshaped;
};

Candidates find_candidates(const Roles& roles, const InputShapes& given) {
  const TypedGraph& typed = roles.typed;
  const Graph& graph = typed.graph();
  const Shapes declared = infer_shapes(typed, {});
  // What fills a queue, a dataset or a variable is not part of the step.
  const std::vector<bool> prepares = graph.upstream(nodes_where(graph, [&](NodeId node) {
    return graph.op(node).starts_with("QueueEnqueue") || typed.is_dataset(node);
  }));
  Candidates found;
  for (NodeId node = 0; node < graph.size(); ++node) {
    const bool is_fed = graph.record(node).can_be_fed();
    if ((!is_fed && !draws_batches(graph.op(node))) || roles.is_in_unit(node)) continue;
    const auto stores = [&](const Use& use) { return roles.has_effect(use.consumer); };
    if ((prepares[node] && !roles.trains[node]) || std::ranges::all_of(graph.uses(node), stores))
      continue;
    const bool is_of_step = roles.trains[node] || !roles.has_gradients;
    for (int32_t slot = 0; slot < typed.output_count(node); ++slot) {
      const Port port{node, slot};
      Shape shape =
          is_fed ? graph.attr(node, "shape").shape() : declared.tensors[typed.tensor(port)].shape;
      const auto flag = given.fixed.find(port);
      const bool is_open = !shape.is_known();
      const auto first_open = std::ranges::find(shape.dims(), kUnknownDim) - shape.dims().begin();
      const int axis = is_open ? static_cast<int>(first_open) : 0;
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
    if (roles.is_in_unit(node) && draws_batches(model.graph.op(node))) {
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

InputShapes BatchInputs::at_batch(Dim batch) const {
  InputShapes shapes{.fixed = given.fixed, .ignores_annotations = true};
  for (const NodeId node : unshaped) shapes.fixed[{node}] = Shape::scalar();
  for (const auto& [port, input] : tensors) (shapes.fixed[port] = input.shape)[input.axis] = batch;
  return shapes;
}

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
