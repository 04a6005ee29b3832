#pragma once

#include <vector>

#include "analysis/shapes/shapes.h"
#include "graph/placement.h"

namespace graphplace {

// For a node of what inline_calls() made: itself in the graph that was placed, or else its call.
NodeId node_before_inlining(const Graph& inlined, NodeId node);

// A graph with its shapes and devices: what memory is counted for.
class PlacedGraph {
 public:
  // `shaped` is the graph that was placed, or with `has_inlined_calls` what inline_calls() made of
  // it.
  PlacedGraph(const ShapedGraph& shaped, const Cluster& cluster, const Placement& placement,
              bool has_inlined_calls = false);
  // On no cluster, but on that many pairs of a host and its GPU. Only an executor can take it.
  PlacedGraph(const ShapedGraph& shaped, std::vector<DeviceId> devices, int32_t pairs);

  const ShapedGraph& shaped() const { return shaped_; }
  const TypedGraph& typed() const { return shaped_.typed; }
  const Graph& graph() const { return shaped_.graph(); }
  const Cluster& cluster() const { return *cluster_; }

  // kNoDevice if the node could not be placed.
  DeviceId device(NodeId node) const { return devices_[node]; }
  bool is_gpu(DeviceId device) const { return is_gpu_[device]; }
  // The first CPU of the device's task.
  DeviceId host(DeviceId device) const { return hosts_[device]; }
  // Whose memory a tensor is in. A GPU's kernels keep some in the host's.
  DeviceId home(Port output) const;
  DeviceId home_of_input(NodeId node, int32_t input) const;

 private:
  DeviceId device_in_call(NodeId node, DeviceId of_call) const;

  ShapedGraph shaped_;
  const Cluster* cluster_ = nullptr;
  std::vector<DeviceId> devices_;
  std::vector<bool> is_gpu_;
  std::vector<DeviceId> hosts_;  // For each device, the first CPU of its task.
};

}  // namespace graphplace
