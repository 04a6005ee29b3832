#include "analysis/memory/placed_graph.h"

namespace graphplace {

NodeId node_before_inlining(const Graph& inlined, NodeId node) {
  while (inlined.origin(node).is_inlined()) node = inlined.origin(node).source;
  return inlined.origin(node).source;
}

PlacedGraph::PlacedGraph(const ShapedGraph& shaped, const Cluster& cluster,
                         const Placement& placement, bool has_inlined_calls)
    : shaped_(shaped), cluster_(&cluster), devices_(graph().size(), kNoDevice) {
  const std::vector<Device>& all = cluster.devices();
  for (size_t i = 0; i < all.size(); ++i) {
    const bool shares_host = i > 0 && all[i].spec.host() == all[i - 1].spec.host();
    hosts_.push_back(shares_host ? hosts_.back() : static_cast<DeviceId>(i));
    is_gpu_.push_back(all[i].spec[DeviceSpec::kType] == DeviceSpec::kGpu);
  }
  for (const NodeId node : graph().order()) {
    if (!has_inlined_calls) {
      devices_[node] = placement.device(node);
      continue;
    }
    const DeviceId device = placement.device(node_before_inlining(graph(), node));
    const bool is_in_call = graph().origin(node).is_inlined();
    devices_[node] = is_in_call && device != kNoDevice ? device_in_call(node, device) : device;
  }
}

PlacedGraph::PlacedGraph(const ShapedGraph& shaped, std::vector<DeviceId> devices, int32_t pairs)
    : shaped_(shaped), devices_(std::move(devices)) {
  for (DeviceId device = 0; device < 2 * pairs; ++device) {
    is_gpu_.push_back(device % 2 == 1);
    hosts_.push_back(device - device % 2);
  }
}

// TensorFlow places a call's body when it first runs: with the call, where it can.
DeviceId PlacedGraph::device_in_call(NodeId node, DeviceId of_call) const {
  for (const Port& input : graph().data_inputs(node)) {
    if (typed().type(input).dtype == DType::resource && device(input.node) != kNoDevice)
      return device(input.node);
  }
  return is_gpu(of_call) && !typed().kernels(node)[DeviceSpec::kGpu] ? hosts_[of_call] : of_call;
}

DeviceId PlacedGraph::home(Port output) const {
  const DeviceId own = device(output.node);
  if (!is_gpu(own)) return own;
  // What is fed runs no kernel, and int32 is then the host's.
  const bool is_fed_index =
      typed().type(output).dtype == DType::int32 && graph().record(output.node).can_be_fed();
  return is_fed_index || typed().is_on_host(output.node, TypedGraph::Direction::output, output.slot)
             ? hosts_[own]
             : own;
}

DeviceId PlacedGraph::home_of_input(NodeId node, int32_t input) const {
  const DeviceId own = device(node);
  return is_gpu(own) && typed().is_on_host(node, TypedGraph::Direction::input, input) ? hosts_[own]
                                                                                      : own;
}

}  // namespace graphplace
