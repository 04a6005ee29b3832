#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "analysis/memory/size.h"
#include "analysis/shapes/shapes.h"

namespace graphplace {

// What --size says: the bytes of a tensor, or of what a node holds.
using GivenSizes = std::map<Port, int64_t>;

// Throws Error.
GivenSizes resolve_sizes(const ShapedGraph& shaped, const std::vector<TensorBytes>& given);

// The bytes of each tensor, from its shape, its bound, its text or the user.
class TensorSizes {
 public:
  TensorSizes(const ShapedGraph& shaped, const GivenSizes& given);

  Size of(Port tensor) const { return sizes_[shaped_.typed.tensor(tensor)]; }
  // On one iteration of an outermost loop.
  Size of(Port tensor, int64_t iteration) const;
  std::optional<int64_t> given(NodeId node) const { return given(Port{node, 0}); }
  std::optional<int64_t> given(Port tensor) const;

  // Whether the tensor is unknown whatever its shape, as nothing before it tells what it holds.
  bool needs_size(Port tensor) const { return opaque_.contains(tensor); }

  // For the framework, which the constructor asks.
  void set(Port tensor, Size size) { sizes_[shaped_.typed.tensor(tensor)] = size; }
  void set_needs_size(Port tensor) { opaque_.insert(tensor); }

 private:
  ShapedGraph shaped_;
  const GivenSizes& given_;
  std::vector<Size> sizes_;

  std::set<Port> opaque_;
};

}  // namespace graphplace
