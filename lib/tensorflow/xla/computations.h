#pragma once

#include "tensorflow/xla/kernel.h"

namespace graphplace::tf::xla {

// Sorts what fuse() gives into the computations. A loop becomes one kernel of its parent, which
// reads all that its body takes from outside and gives the loop's state.
std::vector<Kernels> group_by_computation(const Program& program, std::vector<Kernel> fused);

}  // namespace graphplace::tf::xla
