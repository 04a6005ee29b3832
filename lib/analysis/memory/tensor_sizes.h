#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/memory/size.h"
#include "analysis/shapes/shapes.h"

namespace graphplace {

// What --size says: the bytes of a tensor, or of what a node holds.
using GivenSizes = std::map<Port, int64_t>;

// `specs` are "NODE=2GiB", or "NODE=Bx4KiB" for each example. Throws Error.
GivenSizes parse_sizes(const ShapedGraph& shaped, const std::vector<std::string>& specs);

// The bytes of each tensor, from its shape, its bound, its text or the user.
class TensorSizes {
 public:
  TensorSizes(const ShapedGraph& shaped, const GivenSizes& given);

  Size of(Port tensor) const { return sizes_[shaped_.typed.tensor(tensor)]; }
  // On one turn of an outermost loop.
  Size of(Port tensor, int64_t turn) const;
  std::optional<int64_t> given(NodeId node) const;

  // Whether the tensor is unknown whatever its shape, as nothing before it tells what it holds.
  bool needs_size(Port tensor) const { return opaque_.contains(tensor); }

 private:
  Size find(Port tensor);
  Size of_text(Port tensor);
  Size of_variant(Port tensor);
  std::optional<int64_t> longest_text(Port tensor);
  std::optional<int64_t> text_of(Port tensor) const;
  std::optional<int64_t> text_in_table(NodeId table) const;
  void size_restored_tensors();

  ShapedGraph shaped_;
  const GivenSizes& given_;
  std::vector<Size> sizes_;
  std::map<Port, int64_t> text_;  // How long each string of a tensor is, at most.
  std::set<Port> opaque_;
};

// What TensorFlow allocates for each string, beside its text.
inline constexpr int64_t kStringBytes = 24;

// A node that runs code which cannot be seen into, or an unknown op that shows no output.
bool hides_its_work(const TypedGraph& typed, NodeId node);

// Whether the node's outputs only refer to a variable or another resource that outlives the step.
bool makes_handle(const TypedGraph& typed, NodeId node);

}  // namespace graphplace
