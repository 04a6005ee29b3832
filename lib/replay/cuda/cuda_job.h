#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "replay/common/device.h"
#include "replay/cuda/staging.h"

namespace graphplace::replay::cuda {

// Throws unless `status` is success.
void check(cudaError_t status);

// Makes a handle of CUDA, cuBLAS or cuDNN that destroys itself, and that lambdas can copy.
// `check_status` is that library's `check`.
template <class Object, class Status>
std::shared_ptr<Object> make_handle(Status (*create)(Object**), Status (*destroy)(Object*),
                                    void (*check_status)(Status)) {
  Object* object = nullptr;
  check_status(create(&object));
  return std::shared_ptr<Object>(object, destroy);
}

// A kernel's memory on the GPU, and its timing. A set-up function uploads the buffers and then says
// what one call does.
class CudaJob : public Job {
 public:
  using Step = std::function<void()>;

  CudaJob(const abi::Request& request, cudaStream_t stream) : request_(request), stream_(stream) {}

  const Kernel& kernel() const { return request_.kernel; }
  const abi::Buffer& buffer(int64_t index) const { return request_.buffers[index]; }
  cudaStream_t stream() const { return stream_; }

  // The memory lasts as long as the job.
  template <class Element>
  Element* allocate(int64_t count) {
    return static_cast<Element*>(allocate_bytes(count * int64_t{sizeof(Element)}));
  }

  template <class Element>
  Element* copy_to_device(const Element* host, int64_t count) {
    auto* device = allocate<Element>(count);
    check(cudaMemcpy(device, host, count * sizeof(Element), cudaMemcpyHostToDevice));
    return device;
  }

  // Outputs go up too, so that what a kernel leaves unwritten still shows. `fetch` returns them.
  float* upload(int64_t index);
  float* upload(int64_t index, const Staging& staging);
  std::vector<float*> upload_all();

  // `call` queues its work on `stream()` and does not wait for it.
  void on_call(Step call) { call_ = std::move(call); }
  // Runs after the steps that were added before it.
  void on_fetch(Step step) { fetch_steps_.push_back(std::move(step)); }

  double run(int64_t calls) override;
  void fetch() override;

 private:
  void* allocate_bytes(int64_t bytes);

  abi::Request request_;
  cudaStream_t stream_;
  std::shared_ptr<CUevent_st> start_ = make_handle(cudaEventCreate, cudaEventDestroy, check);
  std::shared_ptr<CUevent_st> stop_ = make_handle(cudaEventCreate, cudaEventDestroy, check);
  std::vector<std::shared_ptr<void>> memory_;
  Step call_;
  std::vector<Step> fetch_steps_;
};

int64_t free_device_bytes();

// Our own kernels.
void set_up_elementwise(CudaJob& job);
void set_up_update(CudaJob& job);
void set_up_add_n(CudaJob& job);
void set_up_gather(CudaJob& job);
void set_up_top_k(CudaJob& job);
// cuDNN has the gradient of batch norm only for statistics that come from the batch.
void set_up_frozen_batch_norm_backward(CudaJob& job);

}  // namespace graphplace::replay::cuda
