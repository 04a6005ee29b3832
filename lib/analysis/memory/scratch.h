#pragma once

#include <vector>

#include "analysis/memory/size.h"
#include "analysis/shapes/shapes.h"

namespace graphplace {

// What a kernel holds only while it runs, for the kernels where that is large.
class Scratch {
 public:
  explicit Scratch(const ShapedGraph& shaped);

  Size of(NodeId node, bool is_on_gpu) const;

 private:
  struct Rule;
  ShapedGraph shaped_;
  std::vector<const Rule*> rules_;  // Indexed by op.
};

}  // namespace graphplace
