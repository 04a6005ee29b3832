#pragma once

#include <vector>

#include "memory/memory.h"
#include "memory/resources.h"

namespace graphplace {

// What all the steps of a graph have in common.
struct Holdings {
  const PlacedGraph& placed;
  const TensorSizes& sizes;
  const std::vector<Variable>& variables;
  std::vector<Resource> resources;
  std::vector<bool> is_gradient;
};

// One run of the step, by one task. `devices` has every device of the cluster.
StepMemory count_step(const Holdings& holdings, const Step& step);

// A rough figure for what cuDNN and cuBLAS borrow on each device, indexed by DeviceId.
std::vector<int64_t> library_workspace(const Holdings& holdings, const Step& step);

}  // namespace graphplace
