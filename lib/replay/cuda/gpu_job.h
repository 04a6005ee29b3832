#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "replay/common/device.h"
#include "replay/common/elements.h"
#include "replay/cuda/runtime.h"
#include "replay/cuda/staging.h"

namespace graphplace::replay::cuda {

// A kernel's memory on the GPU. A set-up function uploads the buffers and then says what one call
// does.
class GpuJob : public Job {
 public:
  GpuJob(const abi::Request& request, Runtime& runtime) : request_(request), runtime_(runtime) {
    notes.cached_bytes = runtime.cache_bytes();
  }

  const Kernel& kernel() const { return request_.kernel; }
  std::span<const Instruction> instructions() const {
    return {request_.instructions, static_cast<size_t>(request_.instruction_count)};
  }
  int64_t buffer_count() const { return request_.buffer_count; }
  const abi::Buffer& buffer(int64_t index) const { return request_.buffers[index]; }
  uint32_t rejected_algorithms() const { return request_.rejected_algorithms; }
  Runtime& runtime() const { return runtime_; }

  // The memory lasts as long as the job.
  template <class Item>
  Item* allocate(int64_t count) {
    return static_cast<Item*>(
        memory_.emplace_back(runtime_.allocate(count * int64_t{sizeof(Item)})).get());
  }

  template <class Item>
  Item* copy_to_device(const Item* host, int64_t count) {
    auto* device = allocate<Item>(count);
    runtime_.copy(device, host, count * int64_t{sizeof(Item)});
    return device;
  }

  // Outputs go up too, so that what a kernel leaves unwritten still shows. `fetch` returns them.
  Array upload(int64_t index);
  Array upload(int64_t index, const Staging& staging);
  // `count` buffers from `first` on.
  std::vector<Array> upload_range(int64_t first, int64_t count);

  template <class Item>
  Item* upload_as(int64_t index) {
    return static_cast<Item*>(upload(index).data);
  }

  // A call takes the steps in the order that they were added.
  void add_step(Step step) { steps_.push_back(std::move(step)); }

  double run() override;
  void fetch() override;

 private:
  abi::Request request_;
  Runtime& runtime_;
  std::vector<std::shared_ptr<void>> memory_;
  std::vector<Step> steps_, fetch_steps_;
};

// In dense.cc: the libraries' kernels, with ours around them.
void set_up_matmul(GpuJob& job);
void set_up_integer_matmul(GpuJob& job);
void set_up_quantized_matmul(GpuJob& job);
void set_up_attention(GpuJob& job);
void set_up_convolution(GpuJob& job);

// Our own, in kernels/.
void set_up_batch_norm_forward(GpuJob& job);
void set_up_batch_norm_backward(GpuJob& job);
void set_up_pooling(GpuJob& job);
void set_up_softmax(GpuJob& job);
void set_up_reduce(GpuJob& job);
void set_up_elementwise(GpuJob& job);
void set_up_cast(GpuJob& job);
void set_up_add_n(GpuJob& job);
void set_up_random(GpuJob& job);
void set_up_update(GpuJob& job);
void set_up_segment_sum(GpuJob& job);
void set_up_rearrange(GpuJob& job);
void set_up_pieces(GpuJob& job);
void set_up_gather(GpuJob& job);
void set_up_top_k(GpuJob& job);
void set_up_layer_norm(GpuJob& job);
void set_up_resample(GpuJob& job);
void set_up_fusion(GpuJob& job);
void set_up_integer_map(GpuJob& job);
void set_up_integer_reduce(GpuJob& job);

// Parts of those, for dense.cc. `arrays` are in the order of the kernel's buffers.
void add_softmax(GpuJob& job, const Softmax& op, std::vector<Array> arrays);
void add_fusion(GpuJob& job, const Reduce& view, std::span<const Instruction> instructions,
                const std::vector<Array>& arrays);
// Writes a quantized matmul's b out, transposed.
void add_expansion(GpuJob& job, const std::vector<Array>& arrays, const Array& b);
// The whole product, with any bias, without doing that.
void add_quantized_dots(GpuJob& job, const std::vector<Array>& arrays);
// Reads all of `count` floats, and does next to nothing else.
void add_read(GpuJob& job, const Array& floats, int64_t count);

}  // namespace graphplace::replay::cuda
