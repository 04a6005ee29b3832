#pragma once

#include <cstdint>

#include "replay/replay.h"

namespace graphplace::replay {

// Holds the replay's kernels against the baseline of `options`, and times again those that seem
// slower. `uncompared` is how many of the baseline's the time limit left no room for.
void compare_with_baseline(const Graph& graph, const ReplayOptions& options, int64_t uncompared,
                           Replay& replay);

}  // namespace graphplace::replay
