#pragma once

#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "replay/common/device.h"
#include "replay/common/elements.h"
#include "replay/common/host_memory.h"

namespace graphplace::replay::cpu {

// For `abi::Notes::cached_bytes`, of a kernel that writes through the caches.
inline int64_t all_caches() {
  // Each thread may have a last cache of its own.
  const int64_t last = sysconf(_SC_LEVEL3_CACHE_SIZE) + sysconf(_SC_LEVEL2_CACHE_SIZE);
  return last > (4 << 20) ? last * omp_get_max_threads() : INT64_MAX;
}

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

  // One of several that do a call. It may work on copies of the buffers, in another layout.
  struct Way {
    Step call;
    Step load, collect;            // Of what it writes: into those copies, and out of them.
    std::vector<Region> operands;  // None stands for the request's buffers.
    bool converts_layout = false;
    double operations_saved = 0;
    bool streams = false;  // It writes a large result past the caches.
  };

  explicit CpuJob(const abi::Request& request);

  const Kernel& kernel() const { return request_.kernel; }
  std::span<const Instruction> instructions() const {
    return {request_.instructions, static_cast<size_t>(request_.instruction_count)};
  }
  int64_t buffer_count() const { return request_.buffer_count; }
  const abi::Buffer& buffer(int64_t index) const { return request_.buffers[index]; }
  Array array(int64_t index) const { return {buffer(index).data, buffer(index).element}; }

  template <class Item>
  Item* data(int64_t index) const {
    return static_cast<Item*>(buffer(index).data);
  }

  // Zeroed memory that lasts as long as the job. Throws if it is not free.
  template <class Item>
  Item* allocate(int64_t count) {
    return static_cast<Item*>(allocate_bytes(count * int64_t{sizeof(Item)}));
  }

  template <class Item>
  PerThread<Item> scratch(int64_t count) {
    // The padding keeps the threads off each other's cache lines.
    const int64_t unit = std::max<int64_t>(kCacheLine / sizeof(Item), 1),
                  each = (count / unit + 2) * unit;
    return {allocate<Item>(each * omp_get_max_threads()), each};
  }

  void on_call(Step call) { call_ = std::move(call); }
  // Times each way to do the call, and takes the fastest.
  void on_call_fastest(const std::vector<Way>& ways);
  // For a kernel that works on other memory than the request's buffers.
  void set_operands(std::vector<Region> operands) { operands_ = std::move(operands); }

  double run() override;
  void fetch() override;

 private:
  void* allocate_bytes(int64_t bytes);
  std::vector<Region> buffer_regions() const;
  void take(const Way& way);

  abi::Request request_;
  std::vector<Region> operands_;
  std::vector<HostMemory> memory_;
  int64_t allocated_bytes_ = 0;
  Step call_, collect_;
};

// Adds the way that `make()` gives, unless there is no room for its copies.
template <class Make>
void add_if_it_fits(std::vector<CpuJob::Way>& ways, const Make& make) {
  try {
    ways.push_back(make());
  } catch (const std::runtime_error&) {
    // The others remain.
  }
}

// In dense/: oneDNN's kernels, or ours where those are faster.
void set_up_matmul(CpuJob& job);
void set_up_integer_matmul(CpuJob& job);
void set_up_quantized_matmul(CpuJob& job);
void set_up_attention(CpuJob& job);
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
void set_up_layer_norm(CpuJob& job);
void set_up_resample(CpuJob& job);
void set_up_fusion(CpuJob& job);
void set_up_integer_map(CpuJob& job);
void set_up_integer_reduce(CpuJob& job);

// Returns the probe's amount.
double set_up_probe(abi::Probe probe, CpuJob& job);

}  // namespace graphplace::replay::cpu
