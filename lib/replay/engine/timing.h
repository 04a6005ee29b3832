#pragma once

#include <cstdint>
#include <functional>

#include "replay/engine/measure.h"

namespace graphplace::replay {

struct Timing {
  double median_seconds = 0, spread = 0;
  int samples = 0;
};

// Times one call of a kernel that has already run once. `run(n)` gives the seconds of n calls, and
// is the only clock that is read.
Timing time_calls(const std::function<double(int64_t)>& run, const MeasureOptions& options);

}  // namespace graphplace::replay
