#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "base/disjoint_sets.h"
#include "graph/placement.h"

namespace graphplace::tf {

// Joins nodes as TensorFlow's ColocationGraph does, but goes on past a failure.
class Grouper {
 public:
  // A group of the outer graph that has its device.
  struct Placed {
    DeviceSpec device;
    NodeId resource = kNoNode;  // A variable or other resource among its members.
  };
  using Devices = std::unordered_map<NodeId, Placed>;  // By root.

  // `cluster_types` marks the device types that exist. `groups` receives the result.
  Grouper(const TypedGraph& typed, const Requests& requests,
          const std::array<bool, 2>& cluster_types, Groups& groups);

  // Takes the nodes in the order that TensorFlow's placer visits them. The bodies of a session's
  // calls stay apart.
  void join_outer_graph(const std::vector<NodeId>& order, bool soft);
  // Takes the nodes of those bodies. A group that has a device keeps it, and its request.
  void join_bodies(const std::vector<NodeId>& order, Devices placed);

 private:
  Group alone(NodeId node, const std::array<bool, 2>& cluster_types) const;
  NodeId find(NodeId node) { return find_root(result_.root, node); }
  void find_handed_out();
  void join_all(const std::vector<NodeId>& order, bool is_late);
  void join_reference_edges(bool is_late);
  void keep_host_data_on_cpu(bool is_late);
  void keep_on_cpu(NodeId node);
  void join_colocations(const std::vector<NodeId>& order);
  void join(Join attempt);
  void fill_from_call(NodeId root);
  void join_placed(Join& attempt, NodeId first, NodeId second);
  bool settle_requests(Join& attempt, const Group& first, Group& second) const;

  const TypedGraph& typed_;
  const Model& model_;
  const Graph& graph_;
  const Requests& requests_;
  Groups& result_;
  bool soft_ = false;
  std::vector<uint8_t> rank_;
  std::vector<NodeId> host_data_;
  // The nodes of bodies through which a call returns a resource that the outer graph uses.
  std::vector<bool> is_handed_out_;
  // A name is numbered as its node is, or else after all nodes.
  NameTable names_of_no_node_;
  std::vector<NodeId> first_under_name_;
  Devices placed_;
};

// Nodes that TensorFlow keeps on the CPU for what their variant inputs hold: a list of strings
// or resources, or a dataset.
std::vector<NodeId> nodes_holding_host_data(const TypedGraph& typed);

// Whether it runs on any of the device types that exist.
inline bool runs_somewhere(const KernelSupport& kernels, const std::array<bool, 2>& cluster_types) {
  return (kernels[DeviceSpec::kCpu] && cluster_types[DeviceSpec::kCpu]) ||
         (kernels[DeviceSpec::kGpu] && cluster_types[DeviceSpec::kGpu]);
}

// For a group that runs on only one type of device, the other.
inline int32_t lacking_type(const Group& group) {
  return group.kernels[DeviceSpec::kCpu] ? DeviceSpec::kGpu : DeviceSpec::kCpu;
}

// Sets the placement's errors: one for each cause, however many nodes it stops. Each lists the
// nodes that its message names, then the rest of their groups. `is_unmet` says whether a root's
// group has no candidate. Marks the roots of the groups that cannot be placed.
std::vector<bool> report_failures(const PlacerInput& input,
                                  const std::array<bool, 2>& cluster_types,
                                  const std::function<bool(NodeId)>& is_unmet,
                                  Placement& placement);

}  // namespace graphplace::tf
