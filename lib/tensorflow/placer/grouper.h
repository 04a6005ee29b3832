#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "tensorflow/placer/groups.h"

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

  // Takes placing_order(). The bodies of a session's calls stay apart.
  void join_outer_graph(const std::vector<NodeId>& order, bool soft);
  // Takes late_placing_order(). A group that has a device keeps it, and its request.
  void join_bodies(const std::vector<NodeId>& order, Devices placed);

 private:
  Group alone(NodeId node, const std::array<bool, 2>& cluster_types) const;
  NodeId find(NodeId node);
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

}  // namespace graphplace::tf
