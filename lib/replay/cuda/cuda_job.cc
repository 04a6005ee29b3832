#include "replay/cuda/cuda_job.h"

#include <stdexcept>
#include <string>

#include "replay/common/conventions.h"

namespace graphplace::replay::cuda {
namespace {

void copy_to_host(float* host, const float* device, int64_t count) {
  check(cudaMemcpy(host, device, count * sizeof(float), cudaMemcpyDeviceToHost));
}

}  // namespace

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, or the next kernel would be blamed for it.
  throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

int64_t free_device_bytes() {
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  return static_cast<int64_t>(free);
}

void* CudaJob::allocate_bytes(int64_t bytes) {
  if (bytes == 0) return nullptr;
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw std::runtime_error(too_large(bytes, free_device_bytes(), "further GPU memory"));
  }
  check(status);
  return memory_.emplace_back(memory, cudaFree).get();
}

float* CudaJob::upload(int64_t index) {
  auto* host = static_cast<float*>(buffer(index).data);
  const int64_t count = buffer(index).elements;
  float* device = copy_to_device(host, count);
  if (buffer(index).written) on_fetch([=] { copy_to_host(host, device, count); });
  return device;
}

float* CudaJob::upload(int64_t index, const Staging& staging) {
  const int64_t count = staging.device_elements();
  if (count == buffer(index).elements && staging.host_strides == staging.device_strides) {
    return upload(index);
  }
  require_spare(request_, count * int64_t{sizeof(float)});
  auto* host = static_cast<float*>(buffer(index).data);
  std::vector<float> staged(count);
  staging.for_each([&](int64_t from, int64_t to) { staged[to] = host[from]; });
  float* device = copy_to_device(staged.data(), count);
  if (buffer(index).written) {
    on_fetch([=] {
      std::vector<float> result(count);
      copy_to_host(result.data(), device, count);
      staging.for_each([&](int64_t to, int64_t from) { host[to] = result[from]; });
    });
  }
  return device;
}

std::vector<float*> CudaJob::upload_all() {
  std::vector<float*> buffers(request_.buffer_count);
  for (int64_t index = 0; index < request_.buffer_count; ++index) buffers[index] = upload(index);
  return buffers;
}

double CudaJob::run(int64_t calls) {
  check(cudaEventRecord(start_.get(), stream_));
  for (int64_t i = 0; i < calls; ++i) call_();
  check(cudaEventRecord(stop_.get(), stream_));
  check(cudaEventSynchronize(stop_.get()));
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()));
  return milliseconds / 1e3;
}

void CudaJob::fetch() {
  for (const Step& step : fetch_steps_) step();
}

}  // namespace graphplace::replay::cuda
