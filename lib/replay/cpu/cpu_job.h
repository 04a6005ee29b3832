#pragma once

#include <omp.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "replay/common/device.h"
#include "replay/common/elements.h"
#include "replay/common/host_memory.h"

namespace graphplace::replay::cpu {

// Scratch space, of which each thread has its own.
template <class Item>
struct PerThread {
  Item* all;
  int64_t each;

  Item* mine() const { return all + each * omp_get_thread_num(); }
};

// A kernel's memory and its timing. A set-up function says what one call does.
class CpuJob : public Job {
 public:
  using Step = std::function<void()>;
  struct Region {
    const void* start;
    int64_t bytes;
  };

  explicit CpuJob(const abi::Request& request);

  const Kernel& kernel() const { return request_.kernel; }
  int64_t buffer_count() const { return request_.buffer_count; }
  const abi::Buffer& buffer(int64_t index) const { return request_.buffers[index]; }
  Array array(int64_t index) const { return {buffer(index).data, buffer(index).element}; }

  template <class Item>
  Item* data(int64_t index) const {
    return static_cast<Item*>(buffer(index).data);
  }

  bool has_room_for(int64_t bytes) const {
    return allocated_bytes_ + bytes <= request_.spare_bytes;
  }

  // Zeroed memory that lasts as long as the job. Throws if it is not free.
  template <class Item>
  Item* allocate(int64_t count) {
    return static_cast<Item*>(allocate_bytes(count * int64_t{sizeof(Item)}));
  }

  template <class Item>
  PerThread<Item> scratch(int64_t count) {
    // The padding keeps the threads off each other's cache lines.
    const int64_t each = (count / kCacheLine + 2) * kCacheLine;
    return {allocate<Item>(each * omp_get_max_threads()), each};
  }

  void on_call(Step call) { call_ = std::move(call); }
  // Times each way to do the call, and takes the fastest.
  void on_call_fastest(const std::vector<Step>& ways);
  // For a kernel that does not write straight into the request's buffers.
  void on_fetch(Step collect) { collect_ = std::move(collect); }
  // For one that works on other memory than those.
  void set_operands(std::vector<Region> operands) { operands_ = std::move(operands); }

  double run() override;
  void fetch() override;

 private:
  void* allocate_bytes(int64_t bytes);

  abi::Request request_;
  std::vector<Region> operands_;
  std::vector<HostMemory> memory_;
  int64_t allocated_bytes_ = 0;
  Step call_, collect_;
};

// oneDNN's kernels.
void set_up_matmul(CpuJob& job);
void set_up_convolution(CpuJob& job);
std::string onednn_version();

// Our own.
void set_up_batch_norm_forward(CpuJob& job);
void set_up_batch_norm_backward(CpuJob& job);
void set_up_pooling(CpuJob& job);
void set_up_softmax(CpuJob& job);
void set_up_reduce(CpuJob& job);
void set_up_elementwise(CpuJob& job);
void set_up_cast(CpuJob& job);
void set_up_add_n(CpuJob& job);
void set_up_random(CpuJob& job);
void set_up_update(CpuJob& job);
void set_up_segment_sum(CpuJob& job);
void set_up_rearrange(CpuJob& job);
void set_up_pieces(CpuJob& job);
void set_up_gather(CpuJob& job);
void set_up_top_k(CpuJob& job);

// Returns the probe's amount.
double set_up_probe(abi::Probe probe, CpuJob& job);

}  // namespace graphplace::replay::cpu
