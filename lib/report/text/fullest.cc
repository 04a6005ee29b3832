// Which devices a report speaks of first.
#include <algorithm>

#include "report/text/sections.h"

namespace graphplace::report {
namespace {

// What the verdict goes by, as far as it has a bound.
int64_t demand_of(const DeviceMemory* memory) {
  return memory->needed().most.value_or(memory->total().least);
}

bool may_not_fit(const DeviceMemory* memory) {
  return memory->usable && demand_of(memory) > *memory->usable;
}

}  // namespace

const DeviceMemory* closest_to_capacity(const StepMemory& step) {
  const DeviceMemory* closest = nullptr;
  double highest = 0;
  for (const DeviceMemory& memory : step.devices) {
    if (!memory.usable) continue;
    const double share =
        static_cast<double>(demand_of(&memory)) / (static_cast<double>(*memory.usable) + 1);
    if (share > highest) std::tie(closest, highest) = std::pair(&memory, share);
  }
  return closest;
}

std::vector<const DeviceMemory*> fullest_devices(const StepMemory& step) {
  if (step.devices.empty()) return {};
  const std::vector<const DeviceMemory*> devices = pointers_to(step.devices);
  const DeviceMemory *largest = std::ranges::max(devices, {}, demand_of),
                     *closest = closest_to_capacity(step);
  if (closest == nullptr) return {largest};
  if (demand_of(closest) == demand_of(largest)) return {closest};
  // A small server is soon the closest, which matters only once it runs out. A GPU always does.
  const bool is_gpu = closest->reserve_bytes > 0;  // No host has a reserve.
  if (may_not_fit(closest) || is_gpu) return {closest, largest};
  return {largest, closest};
}

std::vector<const DeviceMemory*> fullest_first(const StepMemory& step) {
  const std::vector<const DeviceMemory*> first = fullest_devices(step);
  return largest_first(pointers_to(step.devices), [&](const DeviceMemory* memory) {
    return std::tuple(first.end() - std::ranges::find(first, memory), may_not_fit(memory),
                      demand_of(memory));
  });
}

}  // namespace graphplace::report
