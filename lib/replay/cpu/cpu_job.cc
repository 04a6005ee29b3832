#include "replay/cpu/cpu_job.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "replay/common/stopwatch.h"
#include "replay/cpu/streams.h"

namespace graphplace::replay::cpu {

CpuJob::CpuJob(const abi::Request& request) : request_(request) {
  for (int64_t i = 0; i < buffer_count(); ++i) {
    operands_.push_back({buffer(i).data, buffer(i).elements * size_of(buffer(i).element)});
  }
}

void* CpuJob::allocate_bytes(int64_t bytes) {
  allocated_bytes_ += host_footprint(bytes);
  require_spare(request_.spare_bytes, allocated_bytes_);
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

void CpuJob::on_call_fastest(const std::vector<Step>& ways) {
  // They take turns, so that a slow spell of the machine meets them all.
  constexpr int kMostRounds = 5;
  constexpr double kEnoughSeconds = 0.1;
  std::vector<double> best(ways.size(), INFINITY);
  const Stopwatch watch;
  for (int round = 0; ways.size() > 1 && round < kMostRounds && watch.seconds() < kEnoughSeconds;
       ++round) {
    for (size_t way = 0; way < ways.size(); ++way) {
      call_ = ways[way];
      best[way] = std::min(best[way], run());
    }
  }
  call_ = ways[std::min_element(best.begin(), best.end()) - best.begin()];
  // What the others wrote must not pass for its result.
  for (int64_t i = 0; i < buffer_count() && ways.size() > 1; ++i) {
    if (buffer(i).written) std::memset(buffer(i).data, 0xFF, operands_[i].bytes);
  }
}

void CpuJob::fetch() {
  if (collect_) collect_();
}

}  // namespace graphplace::replay::cpu
