#pragma once

#include <functional>
#include <string>

#include "analysis/cost/hardware.h"
#include "replay/processor.h"

namespace graphplace::replay {

// Measures a processor's peak rates, and how near to them a few usual kernels come. `progress` is
// told how many are done, of how many. Throws Error if one cannot be timed.
Hardware calibrate(Processor processor, const std::function<void(size_t, size_t)>& progress);

}  // namespace graphplace::replay
