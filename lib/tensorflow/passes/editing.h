#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/model.h"
#include "tensorflow/catalog/attrs.h"

// Small helpers for the code that rewrites graphs and their requests.
namespace graphplace::tf {

// Visits the uses of `start`, and in turn those of each consumer for which `visit` returns true.
template <class Visit>
void follow_uses(const Graph& graph, NodeId start, Visit visit) {
  for (std::vector<NodeId> pending = {start}; !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    for (const Use& use : graph.uses(node)) {
      if (visit(use)) pending.push_back(use.consumer);
    }
  }
}

inline std::vector<Port> first_outputs(NodeId node, size_t count) {
  std::vector<Port> ports(count);
  for (int32_t slot = 0; Port & port : ports) port = {node, slot++};
  return ports;
}

inline std::vector<Port> outputs_in_slot(const std::vector<NodeId>& nodes, int32_t slot) {
  std::vector<Port> ports(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) ports[i] = {nodes[i], slot};
  return ports;
}

inline std::span<const Follower> followers_of(const Model& model) {
  return model.lowering ? model.lowering->followers : std::span<const Follower>();
}

// An entry of the attribute `_class`, and the node that one names, if any.
inline std::string colocation_entry(std::string_view target) {
  return std::string(kColocationPrefix).append(target);
}
inline NodeId colocation_target(const Graph& graph, std::string_view entry) {
  return entry.starts_with(kColocationPrefix) ? graph.find(entry.substr(kColocationPrefix.size()))
                                              : kNoNode;
}

}  // namespace graphplace::tf
