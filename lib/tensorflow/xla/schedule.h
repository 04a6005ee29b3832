#pragma once

#include <array>

#include "tensorflow/xla/kernel.h"

namespace graphplace::tf::xla {

// The places of kernels, in the order in which they run.
using Schedule = std::vector<int32_t>;

// The orders that XLA tries, to keep the one with the lowest peak: greedy by the bytes that a
// kernel frees, depth first by fan-out and size, and plain post-order.
std::array<Schedule, 3> candidate_schedules(const Program& program, const Kernels& kernels);

}  // namespace graphplace::tf::xla
