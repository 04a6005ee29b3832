#pragma once

#include <vector>

#include "analysis/memory/allocation_trace.h"

namespace graphplace {

// What one way through a step's branches allocates.
struct WayOutline {
  WayOutline(const AllocationTrace& trace, size_t devices);

  std::vector<std::pair<Port, int64_t>> buffers;  // With their bytes, sorted.
  std::vector<int64_t> peaks;                     // Of each device.
};

// The ways that the allocator must be played for. That leaves out one which only does less than
// another, as when loss scaling skips an update.
std::vector<size_t> telling_ways(const std::vector<WayOutline>& ways);

}  // namespace graphplace
