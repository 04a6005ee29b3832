#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/graph_editor.h"
#include "graph/model.h"
#include "tensorflow/deploy/collections.h"

namespace graphplace::tf::deploy {

// The sizes that TensorFlow's exporter notes on a node.
inline constexpr std::string_view kOutputShapesAttr = "_output_shapes";

// A model while a plan rewrites it. It starts with the model's nodes, under the same numbers, so a
// rewrite reads the model's facts and edits the draft. Colocations with a removed node are dropped.
class Draft : public GraphEditor {
 public:
  explicit Draft(const Model& model);

  // kNoNode if there is none, or it has been removed.
  NodeId find(std::string_view name) const;
  // As a collection spells it: "node:0".
  std::string tensor_name(Port tensor) const;

  // Adds a node with this name, or if that is taken with "_1" or the like after it.
  NodeId add(const std::string& name, Node node);

  // For each node, the edges that lead from it to nodes that stay.
  std::vector<int32_t> count_readers() const;

  Attr attr(NodeId node, std::string_view name) const;
  // `value` is an encoded AttrValue. An empty one removes the attribute.
  void set_attr(NodeId node, std::string_view name, std::string_view value);
  void forget_shapes(NodeId node) { set_attr(node, kOutputShapesAttr, ""); }

  // The result views the file's bytes, and the model that the first rewrite started from.
  Model finish() &&;

  Collections collections;
  std::optional<Batching> batching;

 private:
  void write_colocations(NodeId node);
  void mark_new_sinks();

  std::unordered_map<std::string_view, NodeId> by_name_;
  std::unordered_map<std::string, int> last_suffix_;
};

// Throws Error. `place` is that of the plan's key. `reason` follows the node's name and op.
[[noreturn]] void refuse(const std::string& place, const Model& model, NodeId node,
                         const std::string& reason, std::string fix);

}  // namespace graphplace::tf::deploy
