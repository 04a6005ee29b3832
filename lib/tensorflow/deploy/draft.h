#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/derivation.h"
#include "graph/graph_builder.h"
#include "tensorflow/deploy/collections.h"
#include "tensorflow/formats/graph_file.h"

namespace graphplace::deploy {

// A graph file while one pass rewrites it. It starts with the nodes of the model, under the same
// numbers, so a pass reads the model's facts and edits the draft.
class Draft {
 public:
  struct Node {
    std::string_view name, op, device, attrs;
    std::vector<Port> inputs;  // Data only.
    std::vector<NodeId> waits_for;
    std::vector<NodeId> colocated_with;  // Written in place of the `loc:@` entries in `attrs`.
    Derived derived;
    NodeId position = 0;  // Nodes are written in this order, ties by number.
    bool is_removed = false;
  };

  // `model` is the file's own, or that with its calls inlined. Both must outlive the draft.
  Draft(const GraphFile& file, const Model& model);
  explicit Draft(const GraphFile& file) : Draft(file, file.model) {}

  // References stay valid as nodes are added.
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  Node& operator[](NodeId node) { return nodes_[node]; }
  const Node& operator[](NodeId node) const { return nodes_[node]; }
  // kNoNode if there is none, or it has been removed.
  NodeId find(std::string_view name) const;
  // As a collection spells it: "node:0".
  std::string tensor_name(Port tensor) const;

  // Adds a node with this name, or if that is taken with "_1" or the like after it.
  NodeId add(const std::string& name, Node node);
  // Frees its name. No node that stays may read it; colocations with it are dropped.
  void remove(NodeId node) { nodes_[node].is_removed = true; }

  Attr attr(NodeId node, std::string_view name) const;
  // `value` is an encoded AttrValue. An empty one removes the attribute.
  void set_attr(NodeId node, std::string_view name, std::string_view value);
  // A view that lives as long as the graph.
  std::string_view keep(std::string bytes) { return builder_.keep(Bytes(std::move(bytes))); }

  Collections& collections() { return collections_; }
  std::optional<Batching>& batching() { return derivation_.batching; }

  // The result views the file's bytes, and the model that the first pass started from.
  GraphFile finish() &&;

 private:
  void write_colocations(NodeId node);
  void mark_new_sinks();

  const GraphFile& file_;
  const Model& model_;
  GraphBuilder builder_;
  std::deque<Node> nodes_;
  std::unordered_map<std::string_view, NodeId> by_name_;
  std::unordered_map<std::string, int> last_suffix_;
  Collections collections_;
  Derivation derivation_;
};

}  // namespace graphplace::deploy
