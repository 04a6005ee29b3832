#include "analysis/diff/round_trips.h"

#include "base/text.h"

namespace graphplace::diff {

std::vector<NodeId> find_round_trips(const Source& source, const std::vector<bool>& is_kernel) {
  const Graph& graph = source.input.typed.graph();
  const auto lies_on = [&](NodeId node, int32_t type) {
    const DeviceId device = source.placement.device(node);
    return device != kNoDevice &&
           source.input.cluster.devices()[device].spec[DeviceSpec::kType] == type;
  };
  const auto runs_on = [&](NodeId node, int32_t type) {
    return is_kernel[node] && lies_on(node, type);
  };
  // A view does no work, but its tensor is still copied off the GPU, unless that is int32.
  const auto copies_from_gpu = [&](NodeId node) {
    const auto inputs = graph.data_inputs(node);
    return !inputs.empty() && lies_on(node, DeviceSpec::kCpu) &&
           lies_on(inputs[0].node, DeviceSpec::kGpu) &&
           source.input.typed.type(inputs[0]).dtype != DType::int32;
  };
  // `next` visits the neighbours that data comes from, or goes to.
  const auto reached_from_gpus = [&](const auto& next) {
    std::vector<bool> is_reached(graph.size());
    std::vector<NodeId> pending;
    for (NodeId node = 0; node < graph.size(); ++node) {
      if (runs_on(node, DeviceSpec::kGpu)) pending.push_back(node);
    }
    while (!pending.empty()) {
      const NodeId node = pending.back();
      pending.pop_back();
      next(node, [&](NodeId other) {
        if (is_reached[other] || runs_on(other, DeviceSpec::kGpu)) return;
        is_reached[other] = true;
        // These read no data.
        if (graph.role(other) != Role::metadata) pending.push_back(other);
      });
    }
    return is_reached;
  };
  const std::vector<bool> follows = reached_from_gpus([&](NodeId node, const auto& visit) {
    for (const Use& use : graph.uses(node)) {
      if (use.slot != kControl) visit(use.consumer);
    }
  });
  const std::vector<bool> precedes = reached_from_gpus([&](NodeId node, const auto& visit) {
    for (const Port& input : graph.data_inputs(node)) visit(input.node);
  });
  std::vector<NodeId> nodes;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (follows[node] && precedes[node] &&
        (runs_on(node, DeviceSpec::kCpu) || copies_from_gpu(node)))
      nodes.push_back(node);
  }
  return nodes;
}

}  // namespace graphplace::diff
