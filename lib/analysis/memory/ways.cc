#include "analysis/memory/ways.h"

#include <algorithm>
#include <iterator>

#include "base/containers.h"

namespace graphplace {

namespace {

// It may have a few counters of its own.
bool lies_within(const WayOutline& way, const WayOutline& other) {
  constexpr int64_t kCounters = 1024;
  if (!std::ranges::equal(way.peaks, other.peaks,
                          [](int64_t own, int64_t others) { return own - kCounters <= others; }))
    return false;
  std::vector<std::pair<Port, int64_t>> own;
  std::ranges::set_difference(way.buffers, other.buffers, std::back_inserter(own));
  return std::ranges::all_of(own, [](const auto& buffer) { return buffer.second <= kCounters; });
}

}  // namespace

WayOutline::WayOutline(const AllocationTrace& trace, size_t devices)
    : buffers(transformed(trace.buffers,
                          [](const auto& each) { return std::pair(each.tensor, each.bytes); })),
      peaks(peaks_of(trace, devices)) {
  std::ranges::sort(buffers);
}

std::vector<size_t> telling_ways(const std::vector<WayOutline>& ways) {
  std::vector<size_t> kept;
  for (size_t way = 0; way < ways.size(); ++way) {
    if (std::ranges::any_of(kept,
                            [&](size_t other) { return lies_within(ways[way], ways[other]); }))
      continue;
    std::erase_if(kept, [&](size_t other) { return lies_within(ways[other], ways[way]); });
    kept.push_back(way);
  }
  return kept;
}

}  // namespace graphplace
