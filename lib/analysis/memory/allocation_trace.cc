#include "analysis/memory/allocation_trace.h"

#include <algorithm>

namespace graphplace {

std::vector<Moment> thinned(const std::vector<Moment>& moments, size_t most) {
  if (moments.size() <= most) return moments;
  std::vector<Moment> kept;
  const auto boundary = [&](size_t stretch) {
    return moments.begin() + static_cast<ptrdiff_t>((moments.size() - 1) * stretch / (most - 1));
  };
  for (size_t stretch = 0; stretch + 1 < most; ++stretch) {
    kept.push_back(
        *std::max_element(boundary(stretch), boundary(stretch + 1),
                          [](const Moment& a, const Moment& b) { return a.bytes < b.bytes; }));
  }
  kept.push_back(moments.back());
  return kept;
}

std::vector<int64_t> peaks_of(const AllocationTrace& trace, size_t devices) {
  std::vector<int64_t> held(devices), peaks(devices);
  for (const auto& [device, bytes] : trace.credits) held[device] = -bytes;
  for (const AllocationTrace::Event& event : trace.events) {
    using Kind = AllocationTrace::Event::Kind;
    const AllocationTrace::Buffer& buffer = trace.buffers[event.buffer];
    if (event.kind == Kind::overwrite) continue;
    held[buffer.device] = saturating_sum(held[buffer.device],
                                         event.kind == Kind::free ? -buffer.bytes : buffer.bytes);
    peaks[buffer.device] = std::max(peaks[buffer.device], held[buffer.device]);
  }
  return peaks;
}

std::vector<Activity> activities_of(const AllocationTrace& trace, size_t devices) {
  std::vector<Activity> activities(devices);
  std::vector<int64_t> held(devices), credits(devices);
  std::vector<size_t> peak_events(devices);
  for (const auto& [device, bytes] : trace.credits) credits[device] = bytes;
  for (const auto& [device, left_out] : trace.left_out) activities[device].left_out = left_out;
  for (const AllocationTrace::Event& event : trace.events) {
    using Kind = AllocationTrace::Event::Kind;
    const int64_t bytes = trace.buffers[event.buffer].bytes;
    const DeviceId device = trace.buffers[event.buffer].device;
    if (bytes == 0 || event.kind == Kind::overwrite) continue;
    // The total may have saturated.
    held[device] = std::max<int64_t>(
        saturating_sum(held[device], event.kind == Kind::free ? -bytes : bytes), 0);
    const int64_t own = std::max<int64_t>(held[device] - credits[device], 0);
    Activity& activity = activities[device];
    if (own > activity.peak.least) {
      activity.peak = Size::exactly(own);
      activity.peak_at = event.node;
      peak_events[device] = &event - trace.events.data();
    }
    if (activity.timeline.empty() || activity.timeline.back().position != event.position)
      activity.timeline.push_back({event.position, event.node, own});
    activity.timeline.back().bytes = std::max(activity.timeline.back().bytes, own);
  }

  std::vector<std::map<std::pair<Port, Purpose>, int64_t>> live(devices);
  for (const AllocationTrace::Buffer& buffer : trace.buffers) {
    const size_t peak = peak_events[buffer.device];
    if (buffer.bytes == 0 || buffer.born > peak || buffer.freed <= peak ||
        activities[buffer.device].peak.least == 0)
      continue;
    int64_t rest = buffer.bytes;
    const auto add = [&](Port tensor, Purpose purpose, int64_t bytes) {
      int64_t& total = live[buffer.device][{tensor, purpose}];
      total = saturating_sum(total, bytes);
      rest -= bytes;
    };
    const auto block = trace.blocks.find(static_cast<BufferId>(&buffer - trace.buffers.data()));
    if (block != trace.blocks.end()) {
      for (const LiveTensor& each : block->second->live)
        add(each.tensor, each.purpose, std::min(each.bytes, rest));
      Activity& activity = activities[buffer.device];
      activity.is_compiled = true;
      activity.recomputable_bytes =
          std::max<int64_t>(buffer.bytes - block->second->least_block_bytes, 0);
      if (block->second->peak_at != kNoNode) activity.peak_at = block->second->peak_at;
    }
    add(buffer.tensor, buffer.repurposed <= peak ? buffer.later_purpose : buffer.purpose, rest);
  }
  for (size_t device = 0; device < devices; ++device) {
    Activity& activity = activities[device];
    for (const auto& [key, bytes] : live[device])
      activity.live.push_back({key.first, key.second, bytes});
    // What is about to become a variable is counted as one.
    std::stable_partition(activity.live.begin(), activity.live.end(),
                          [](const LiveTensor& each) { return each.purpose == Purpose::update; });
    for (LiveTensor& each : activity.live) {
      const int64_t covered = std::min(each.bytes, credits[device]);
      credits[device] -= covered;
      each.bytes -= covered;
      int64_t& part = activity.by_purpose[static_cast<size_t>(each.purpose)];
      part = saturating_sum(part, each.bytes);
    }
    std::erase_if(activity.live, [](const LiveTensor& each) { return each.bytes == 0; });
    std::ranges::stable_sort(activity.live, std::greater(), &LiveTensor::bytes);
    constexpr size_t kMostMoments = 200;
    activity.timeline = thinned(activity.timeline, kMostMoments);
  }
  return activities;
}

}  // namespace graphplace
