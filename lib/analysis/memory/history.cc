// Each device's memory and largest tensors through a step, with compiled calls opened up.

#include <algorithm>
#include <limits>
#include <span>
#include <tuple>

#include "analysis/memory/allocation_trace.h"

namespace graphplace {

namespace {

// One buffer, on the axis of its device.
struct Tenure {
  LiveTensor buffer;
  Stretch held;
};

constexpr int64_t kStillHeld = std::numeric_limits<int64_t>::max();

// The buffers of one tensor, in the order of their births.
TensorLife life_of(std::span<const Tenure> tenures, int64_t peak, int64_t least_gap) {
  TensorLife life{tenures[0].buffer.tensor, tenures[0].buffer.purpose};
  std::vector<std::pair<int64_t, int64_t>> changes;
  for (const auto& [buffer, held] : tenures) {
    changes.insert(changes.end(), {{held.start, buffer.bytes}, {held.end, -buffer.bytes}});
    life.is_at_peak |= held.start <= peak && peak < held.end;
    if (life.stretches.empty() || held.start - life.stretches.back().end > least_gap)
      life.stretches.push_back(held);
    life.stretches.back().end = std::max(life.stretches.back().end, held.end);
  }
  std::ranges::sort(changes);
  for (int64_t bytes = 0; const auto& [position, change] : changes) {
    bytes = std::max<int64_t>(saturating_sum(bytes, change), 0);
    life.bytes = std::max(life.bytes, bytes);
  }
  return life;
}

// The largest of all may come and go, and so say nothing of the peak. It gets its own share.
std::vector<TensorLife> largest_of(std::vector<TensorLife> lives) {
  constexpr ptrdiff_t kAtPeak = 16, kInAll = 24;
  const auto rank = [](const TensorLife& life) {
    return std::tuple(-life.bytes, life.stretches[0].start - life.stretches.back().end, life.tensor,
                      life.purpose);
  };
  constexpr int64_t kSlight = 50;
  const int64_t least = std::ranges::max_element(lives, {}, &TensorLife::bytes)->bytes / kSlight;
  const auto tells_of_peak = [&](const TensorLife& life) {
    return life.is_at_peak && life.bytes >= least;
  };
  const auto others = std::partition(lives.begin(), lives.end(), tells_of_peak);
  const auto reserved = lives.begin() + std::min(kAtPeak, others - lives.begin());
  const auto kept = lives.begin() + std::min(kInAll, std::ssize(lives));
  std::ranges::partial_sort(lives.begin(), reserved, others, {}, rank);
  std::ranges::partial_sort(reserved, kept, lives.end(), {}, rank);
  std::vector<TensorLife> largest(lives.begin(), kept);
  std::ranges::stable_sort(largest, {},
                           [](const TensorLife& life) { return life.stretches[0].start; });
  return largest;
}

// Follows the events of one device.
class Historian {
 public:
  using Event = AllocationTrace::Event;

  Historian(const AllocationTrace& trace, std::vector<size_t>& tenure_of)
      : trace_(trace), tenure_of_(tenure_of) {}

  void credit(int64_t bytes) { credit_ = bytes; }

  void add(const Event& event) {
    const AllocationTrace::Buffer& buffer = trace_.buffers[event.buffer];
    const int64_t now = event.position + inserted_;
    const auto block = trace_.blocks.find(event.buffer);
    if (block != trace_.blocks.end() && !block->second->schedule.empty()) {
      if (event.kind == Event::Kind::allocate) add_block(*block->second, buffer.bytes, now);
      return;
    }
    if (event.kind == Event::Kind::free) {
      tenures_[tenure_of_[event.buffer]].held.end = now + 1;
    } else {
      if (event.kind == Event::Kind::overwrite) tenures_[tenure_of_[buffer.source]].held.end = now;
      const bool is_repurposed = buffer.repurposed != AllocationTrace::kNever;
      tenure_of_[event.buffer] = tenures_.size();
      tenures_.push_back(
          {{buffer.tensor, is_repurposed ? buffer.later_purpose : buffer.purpose, buffer.bytes},
           {now, kStillHeld}});
    }
    // What is freed was there when the kernel started.
    const int64_t more = event.kind == Event::Kind::allocate ? buffer.bytes : 0;
    note({now, event.node, saturating_sum(held_, more)});
    held_ = saturating_sum(held_, event.kind == Event::Kind::free ? -buffer.bytes : more);
    held_ = std::max<int64_t>(held_, 0);
  }

  History finish() && {
    // About what a chart can tell apart.
    constexpr int64_t kResolution = 500;
    if (tenures_.empty()) return {};
    const int64_t end = moments_.back().position + 1;
    note({end, kNoNode, held_});
    const int64_t peak = std::ranges::max_element(moments_, {}, &Moment::bytes)->position;
    for (Tenure& tenure : tenures_)
      tenure.held.end = std::clamp(tenure.held.end, tenure.held.start + 1, end);
    const auto key = [](const Tenure& each) {
      return std::pair(each.buffer.tensor, each.buffer.purpose);
    };
    std::ranges::sort(tenures_, {},
                      [&](const Tenure& each) { return std::pair(key(each), each.held.start); });
    std::vector<TensorLife> lives;
    for (auto first = tenures_.begin(); first != tenures_.end();) {
      const auto last = std::find_if(first, tenures_.end(),
                                     [&](const Tenure& each) { return key(each) != key(*first); });
      lives.push_back(life_of({first, last}, peak, end / kResolution));
      first = last;
    }
    const int64_t count = std::ssize(lives);
    return {.moments = thinned(moments_, kResolution),
            .largest = largest_of(std::move(lives)),
            .tensors = count,
            .has_block = has_block_};
  }

 private:
  // Keeps the most of each position, and the fall after the last one.
  void note(Moment moment) {
    const auto own = [&](int64_t bytes) { return std::max<int64_t>(bytes - credit_, 0); };
    if (!moments_.empty()) {
      Moment& last = moments_.back();
      if (last.position == moment.position) {
        last.bytes = std::max(last.bytes, own(moment.bytes));
        return;
      }
      if (last.position + 1 < moment.position && last.bytes != own(held_))
        moments_.push_back({last.position + 1, kNoNode, own(held_)});
    }
    moments_.push_back({moment.position, moment.node, own(moment.bytes)});
  }

  // The block's gaps are shared out in proportion, so that it is full at its peak.
  void add_block(const CompiledCall& call, int64_t block_bytes, int64_t start) {
    std::vector<int64_t> used(call.schedule.size()), freed(used.size() + 1);
    for (const auto& [buffer, kernels] : call.tenants) {
      used[kernels.start] = saturating_sum(used[kernels.start], buffer.bytes);
      freed[kernels.end] = saturating_sum(freed[kernels.end], buffer.bytes);
      tenures_.push_back({buffer, {start + kernels.start, start + kernels.end}});
    }
    for (size_t i = 1; i < used.size(); ++i)
      used[i] = saturating_sum(used[i], std::max<int64_t>(used[i - 1] - freed[i], 0));
    const int64_t most = std::ranges::max(used);
    for (int64_t i = 0; i < std::ssize(used); ++i) {
      const double share =
          static_cast<double>(used[i]) / static_cast<double>(std::max<int64_t>(most, 1));
      const int64_t bytes =
          used[i] == most ? block_bytes : rounded(share * static_cast<double>(block_bytes));
      note({start + i, call.schedule[i], saturating_sum(held_, bytes)});
    }
    inserted_ += std::ssize(used) - 1;
    has_block_ = true;
  }

  const AllocationTrace& trace_;
  std::vector<size_t>& tenure_of_;  // By BufferId. The devices share it.
  int64_t held_ = 0, credit_ = 0;
  int64_t inserted_ = 0;  // The positions that compiled calls have added.
  bool has_block_ = false;
  std::vector<Moment> moments_;
  std::vector<Tenure> tenures_;
};

}  // namespace

std::vector<History> histories_of(const AllocationTrace& trace, size_t devices) {
  std::vector<size_t> tenure_of(trace.buffers.size());
  std::vector<Historian> historians(devices, Historian(trace, tenure_of));
  for (const auto& [device, bytes] : trace.credits) historians[device].credit(bytes);
  for (const AllocationTrace::Event& event : trace.events) {
    const AllocationTrace::Buffer& buffer = trace.buffers[event.buffer];
    if (buffer.bytes > 0) historians[buffer.device].add(event);
  }
  std::vector<History> histories;
  histories.reserve(devices);
  for (Historian& historian : historians) histories.push_back(std::move(historian).finish());

  std::map<std::tuple<DeviceId, Port, DeviceId>, Size> received;
  for (const auto& [to, each] : trace.deliveries)
    received[{to, each.tensor, each.from}] += each.bytes;
  for (const auto& [key, bytes] : received) {
    const auto& [to, tensor, from] = key;
    histories[to].received.push_back({tensor, from, bytes});
  }
  return histories;
}

}  // namespace graphplace
