#include "replay/cpu/cpu_job.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "replay/common/stopwatch.h"
#include "replay/cpu/streams.h"

namespace graphplace::replay::cpu {

CpuJob::CpuJob(const abi::Request& request) : request_(request), operands_(buffer_regions()) {
  for (int64_t i = 0; i < buffer_count(); ++i) {
    if (buffer(i).written && operands_[i].bytes < kLeastStreamedBytes)
      notes.cached_bytes += operands_[i].bytes;
  }
}

std::vector<CpuJob::Region> CpuJob::buffer_regions() const {
  std::vector<Region> regions(buffer_count());
  for (int64_t i = 0; i < buffer_count(); ++i)
    regions[i] = {buffer(i).data, buffer(i).elements * size_of(buffer(i).element)};
  return regions;
}

void* CpuJob::allocate_bytes(int64_t bytes) {
  require_spare(request_.spare_bytes, allocated_bytes_ + host_footprint(bytes));
  allocated_bytes_ += host_footprint(bytes);
  return std::memset(memory_.emplace_back(allocate_host(bytes)).get(), 0, bytes);
}

double CpuJob::run() {
  for (const Region& operand : operands_) evict(operand.start, operand.bytes);
    // In a step, the kernel before has left the threads awake.
#pragma omp parallel
  {
#pragma omp barrier
  }
  const Stopwatch watch;
  call_();
  return watch.seconds();
}

void CpuJob::take(const Way& way) {
  call_ = way.call;
  collect_ = way.collect;
  operands_ = way.operands.empty() ? buffer_regions() : way.operands;
  notes.converts_layout = way.converts_layout;
  notes.operations_saved = way.operations_saved;
  notes.cached_bytes = way.streams ? kLeastStreamedBytes : all_caches();
  if (way.load) way.load();
}

void CpuJob::on_call_fastest(const std::vector<Way>& ways) {
  if (ways.size() == 1) return take(ways[0]);
  constexpr int64_t kResult = 2;
  const Region result =
      buffer_regions()[kernel().family == Family::conv_backward_data     ? 0
                       : kernel().family == Family::conv_backward_filter ? 1
                                                                         : kResult];
  void* place = const_cast<void*>(result.start);
  char* side_input = kernel().epilogue.adds_side_input ? allocate<char>(result.bytes) : nullptr;
  if (side_input != nullptr) std::memcpy(side_input, place, result.bytes);

  // They take turns, so that a slow spell of the machine meets them all.
  constexpr int kLeastRounds = 2, kMostRounds = 5;
  constexpr double kEnoughSeconds = 0.05, kHopeless = 1.5;
  std::vector<double> best(ways.size(), INFINITY);
  const Stopwatch watch;
  for (int round = 0;
       round < kMostRounds && watch.seconds() < kEnoughSeconds * (round < kLeastRounds ? 10 : 1);
       ++round) {
    for (size_t way = 0; way < ways.size(); ++way) {
      if (round >= kLeastRounds && best[way] > kHopeless * std::ranges::min(best)) continue;
      Way trial = ways[way];
      trial.load = nullptr;
      take(trial);
      best[way] = std::min(best[way], run());
    }
  }
  // What the others wrote must not pass for its result.
  if (side_input != nullptr) {
    std::memcpy(place, side_input, result.bytes);
  } else {
    std::memset(place, unwritten_byte(kernel().element), result.bytes);
  }
  take(ways[std::min_element(best.begin(), best.end()) - best.begin()]);
}

void CpuJob::fetch() {
  if (collect_) collect_();
}

}  // namespace graphplace::replay::cpu
