#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/shape.h"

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
};

// A MetaGraph's collections of names and of bytes, to be edited. A GraphDef has none.
class Collections {
 public:
  struct List {
    bool holds_names = false;  // Of nodes or tensors. Else it holds encoded messages.
    std::vector<std::string> items;
  };
  using Lists = std::map<std::string, List, std::less<>>;

  explicit Collections(std::string_view meta_graph);

  Lists& lists() { return lists_; }
  // The MetaGraph's own SaverDef, encoded; empty if it has none.
  std::string& saver() { return saver_; }

  // Every field of the MetaGraph but its graph.
  std::string encode_meta_graph() const;

 private:
  std::string_view meta_graph_;
  std::string saver_;
  Lists lists_;
};

}  // namespace graphplace::tf::deploy
