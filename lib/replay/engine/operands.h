#pragma once

#include <vector>

#include "replay/engine/tensor.h"
#include "replay/kernel.h"

namespace graphplace::replay {

using Operands = std::vector<Tensor>;

// The kernel's tensors in the order of abi.h, without memory. Whatever their layout, images have
// the axes N, C, H, W, filters H, W, I, O and matrices batch, row, column.
// Throws if the description contradicts itself, so no back end sees one that does.
Operands operands_of(const Kernel& kernel);

}  // namespace graphplace::replay
