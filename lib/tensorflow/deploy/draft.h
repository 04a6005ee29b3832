#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/graph_editor.h"
#include "graph/model.h"
#include "tensorflow/deploy/collections.h"

namespace graphplace::tf::deploy {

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

  Attr attr(NodeId node, std::string_view name) const;
  // `value` is an encoded AttrValue. An empty one removes the attribute.
  void set_attr(NodeId node, std::string_view name, std::string_view value);

  Collections& collections() { return collections_; }
  std::optional<Batching>& batching() { return batching_; }

  // The result views the file's bytes, and the model that the first rewrite started from.
  Model finish() &&;

 private:
  void write_colocations(NodeId node);
  void mark_new_sinks();

  std::unordered_map<std::string_view, NodeId> by_name_;
  std::unordered_map<std::string, int> last_suffix_;
  Collections collections_;
  std::optional<Batching> batching_;
};

}  // namespace graphplace::tf::deploy
