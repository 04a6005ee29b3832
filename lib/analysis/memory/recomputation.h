#pragma once

#include <vector>

#include "analysis/memory/executor.h"

namespace graphplace {

// Changes the trace of a step as if it dropped some of the forward tensors at a device's peak, and
// computed them again for the backward pass. It picks those that a few cheap kernels make of others
// which are kept anyway, and gives them, largest first.
std::vector<LiveTensor> recompute_at_peak(const StepSetting& setting, DeviceId device,
                                          AllocationTrace& trace);

}  // namespace graphplace
