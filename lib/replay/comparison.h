#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "replay/replay.h"

// What the first measurements (replay.cc) share with those that a baseline calls for.
namespace graphplace::replay {

// Deals out what is left of --time-limit.
class TimeBudget {
 public:
  explicit TimeBudget(const ReplayOptions& options) : options_(options) {}

  double seconds_left() const { return options_.time_limit.value_or(INFINITY) - options_.clock(); }

  Sampling within(double seconds) const {
    return {.max_seconds = std::clamp(seconds, 0.0, Sampling().max_seconds),
            .last_seconds = seconds_left()};
  }

  // Half of a kernel's share of the time goes on inputs and verification.
  Sampling shared_among(size_t kernels) const {
    return within(seconds_left() / static_cast<double>(2 * kernels));
  }

  // Its inputs have to be made, and it is called four times at least.
  bool has_room_for(const Workload& workload, const Processor& processor) const {
    constexpr double kFilledBytesPerSecond = 1e9, kCallsAtRoofline = 6;
    const double filling = static_cast<double>(workload.cost.bytes) / kFilledBytesPerSecond;
    const double call =
        processor.roofline.limit(workload.task, workload.cost).value_or(Limit()).seconds;
    return filling + kCallsAtRoofline * call < seconds_left();
  }

 private:
  const ReplayOptions& options_;
};

// Holds the replay's kernels against the baseline of `options`, and times again those that seem
// slower. `uncompared` is how many of the baseline's the time limit left no room for.
void compare_with_baseline(const Graph& graph, const ReplayOptions& options, int64_t uncompared,
                           Replay& replay);

// Names the kernel's nodes.
Diagnostic wrong_result(const Workload& workload, const Graph& graph);

}  // namespace graphplace::replay
