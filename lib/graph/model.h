#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace graphplace {

struct Signature {
  std::map<std::string, Port, std::less<>> inputs;
  std::vector<Port> outputs;
};

// A graph, with what its container says about it.
struct Model {
  std::string file;  // For messages.
  Graph graph;
  int64_t producer = 0;
  std::vector<std::string_view> functions;
  std::map<std::string, std::vector<NodeId>, std::less<>> collections;
  std::map<std::string, Signature, std::less<>> signatures;
  NodeId save = kNoNode, restore = kNoNode;

  // Empty if there is no such collection.
  const std::vector<NodeId>& collection(std::string_view name) const;

  // Throws Error, which names `place` and suggests the nearest node.
  NodeId require_node(std::string_view name, const std::string& place) const;
};

bool is_variable_op(std::string_view op);
// ApplyAdam, ResourceSparseApplyFtrl and their kind.
bool is_optimizer_op(std::string_view op);

// From the variable's own attributes; nothing if they leave it open.
std::optional<int64_t> variable_elements(const Graph& graph, NodeId node);
std::optional<int64_t> variable_bytes(const Graph& graph, NodeId node);

}  // namespace graphplace
