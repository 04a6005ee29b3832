#include <fmt/core.h>

#include <algorithm>

#include "tensorflow/deploy/batches/batch_inputs.h"
#include "tensorflow/deploy/op_maker.h"
#include "tensorflow/shapes/inference.h"

namespace graphplace::tf::deploy {
namespace {

// It has a divisor, to tell the batch size from a number of groups.
constexpr Dim kBatch = 2 * kProbeBatches[0];
// Each takes up to four inferences.
constexpr size_t kMostTried = 16;

bool must_equal_batch(const TypedGraph& typed, const BatchInputs& inputs, NodeId scalar) {
  InputShapes probing = inputs.at_batch(kBatch);
  const auto mismatches = [&](int64_t value) {
    probing.amend = [&](Shapes&, NodeId node, std::vector<TensorFacts>& outputs) {
      if (node == scalar) outputs[0].values = Values{value};
    };
    return infer_shapes(typed, probing).mismatches.size();
  };
  const size_t when_equal = mismatches(kBatch);
  return mismatches(kBatch / 2) > when_equal && mismatches(kBatch * 2) > when_equal &&
         mismatches(kUnknownValue) >= when_equal;
}

bool is_read(const Graph& graph, NodeId node) {
  return std::ranges::any_of(graph.uses(node), [](const Use& use) { return use.slot != kControl; });
}

// A GAN's generator may train on the size alone.
bool is_always_fed_with(const Roles& roles, NodeId scalar, NodeId input) {
  const Graph& graph = roles.graph;
  const std::vector<bool> needs_scalar = graph.downstream({scalar}),
                          needs_input = graph.downstream({input});
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (needs_scalar[node] && !needs_input[node] && roles.has_effect(node)) return false;
  }
  return true;
}

}  // namespace

std::optional<FedBatchSizes> find_fed_batch_sizes(const Roles& roles, const BatchInputs& inputs) {
  const TypedGraph& typed = roles.typed;
  const Graph& graph = typed.graph();
  const auto first = std::ranges::find_if(
      inputs.tensors, [&](const auto& entry) { return roles.trains[entry.first.node]; });
  if (!inputs.is_split || inputs.fixed || first == inputs.tensors.end()) return std::nullopt;
  FedBatchSizes fed{first->first, first->second.axis};
  size_t tried = 0;
  for (NodeId node = 0; node < graph.size() && tried < kMostTried; ++node) {
    if (!graph.record(node).can_be_fed() || !roles.trains[node] || !is_read(graph, node) ||
        inputs.tensors.contains({node}) || graph.attr(node, "shape").shape().rank() > 0)
      continue;
    if (!is_integer(typed.type({node}).dtype)) continue;
    ++tried;
    if (must_equal_batch(typed, inputs, node) && is_always_fed_with(roles, node, fed.input.node))
      fed.placeholders.push_back(node);
  }
  return fed.placeholders.empty() ? std::nullopt : std::optional(fed);
}

void measure_batch_size(Draft& draft, const TypedGraph& typed, const FedBatchSizes& fed) {
  const Graph& graph = typed.graph();
  for (const NodeId scalar : fed.placeholders) {
    OpMaker make(draft,
                 {.scope = fmt::format("{}/measured", graph.name(scalar)), .position = scalar});
    const Port rows = make.size_along(fed.input, typed.type(fed.input).dtype, fed.axis);
    const Port size = make.reshape(rows, DType::int32, make.integers({}));
    const Port measured = make.cast(size, DType::int32, typed.type({scalar}).dtype);
    for (const Use& use : graph.uses(scalar)) {
      if (use.slot != kControl) draft[use.consumer].inputs[use.input] = measured;
    }
  }
}

}  // namespace graphplace::tf::deploy
