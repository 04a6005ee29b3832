#pragma once

#include <vector>

#include "memory/memory.h"

namespace graphplace {

// Plays the step's schedule, and charges its constants, its inputs and the most that it holds at
// once. `devices` is indexed by DeviceId.
void charge_step(const ShapedGraph& shaped, const Cluster& cluster, const Placement& placement,
                 const Step& step, std::vector<DeviceMemory>& devices);

}  // namespace graphplace
