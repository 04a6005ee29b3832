#pragma once

#include <deque>
#include <string>
#include <vector>

#include "graph/graph_builder.h"
#include "graph/model.h"

namespace graphplace {

// A graph while a pass changes it. Nodes keep their numbers until build(), references to them stay
// valid, and their text may view the model's graph.
class GraphEditor {
 public:
  struct Node {
    std::string_view name, op, device, attrs;
    std::vector<Port> inputs;  // Data only.
    std::vector<NodeId> waits_for;
    std::vector<NodeId> colocated_with;  // For the pass to write as its framework does.
    Origin origin = {.kind = Origin::Kind::added};
    NodeId position = 0;  // Nodes are built in this order, ties by number.
    bool is_removed = false;
  };

  // It starts with no nodes.
  explicit GraphEditor(const Model& model);
  // Adds a node of the model as it is. If each is copied in turn, they keep their numbers.
  Node& copy(NodeId node);

  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  Node& operator[](NodeId node) { return nodes_[node]; }
  const Node& operator[](NodeId node) const { return nodes_[node]; }
  NodeId add(Node node);
  // No node that stays may read it.
  void remove(NodeId node) { nodes_[node].is_removed = true; }
  // A view that lives as long as the new graph.
  std::string_view keep(std::string bytes) { return builder_.keep(Bytes(std::move(bytes))); }
  void keep_storage_of(const Graph& graph) { builder_.keep_storage_of(graph); }

  // The number that each node will have; kNoNode if it is removed.
  std::vector<NodeId> new_numbers() const;
  Graph build() &&;

 protected:
  const Model& model_;

 private:
  std::vector<NodeId> in_order() const;

  GraphBuilder builder_;
  std::deque<Node> nodes_;
};

}  // namespace graphplace
