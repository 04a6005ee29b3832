#include "replay/cpu/cpu_job.h"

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

void CpuJob::fetch() {
  if (collect_) collect_();
}

}  // namespace graphplace::replay::cpu
