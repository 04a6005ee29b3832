#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace graphplace::tf::deploy {

// How a collection lists a variable. The names are of tensors, but for the initializer's.
struct VariableDef {
  // Its place in the variable that a checkpoint knows.
  struct Slice {
    std::string whole;
    std::vector<Dim> whole_shape, offset, shape;
  };

  std::string variable, initializer, snapshot, initial_value;
  std::optional<Slice> slice;
  bool is_resource = false, is_trainable = false;
  std::string other_fields;

  // Nothing if the bytes are something else, such as a pickle of the user's.
  static std::optional<VariableDef> decode(std::string_view bytes);
  std::string encode() const;
  // kNoNode if the graph lacks it.
  NodeId node(const Graph& graph) const { return graph.find(TensorName::parse(variable).node); }
};

// A MetaGraph's collections of names and of bytes, to be edited. A GraphDef has none.
struct Collections {
  struct List {
    bool holds_names = false;  // Of nodes or tensors. Else it holds encoded messages.
    std::vector<std::string> items;
  };

  explicit Collections(std::string_view meta_graph);

  // The variables that a collection lists; none if it is missing.
  std::vector<VariableDef> variables(std::string_view key) const;
  // Every field of the MetaGraph but its graph.
  std::string encode_meta_graph() const;

  const std::string_view original;  // The MetaGraph.
  std::string saver;                // Its SaverDef, encoded; empty if it has none.
  std::map<std::string, List, std::less<>> lists;
};

}  // namespace graphplace::tf::deploy
