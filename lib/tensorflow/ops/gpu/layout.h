#pragma once

#include "analysis/memory/runtime.h"

namespace graphplace::tf::ops::gpu {

// Whether Grappler's layout optimizer puts the channels of the step's images last, or else first.
bool chooses_channels_last(const SizedGraph& graph, const Step& step);

}  // namespace graphplace::tf::ops::gpu
