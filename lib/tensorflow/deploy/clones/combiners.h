#pragma once

#include <string_view>
#include <vector>

#include "tensorflow/deploy/clones/clone_layout.h"
#include "tensorflow/deploy/op_maker.h"

namespace graphplace::tf::deploy {

// The clones' copies of one tensor.
struct Parts {
  std::vector<Port> tensors;
  std::vector<Port> counts;  // For a mean: how many elements each took in, as int32.
  CloneLayout spread;
  DType dtype = DType::unknown;
  std::string_view op;  // That made them.
};

// Adds the nodes that make the whole of the parts. The last has `name`, unless that is empty.
Port combine(OpMaker& make, const Parts& parts, std::string_view name);

// Splits a tensor into `clones` parts of whole examples. The first take what is left over.
NodeId split_batch(OpMaker& make, Port tensor, DType dtype, Cut cut, int32_t clones);

}  // namespace graphplace::tf::deploy
