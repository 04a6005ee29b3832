#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>

#include "replay/cuda/runtime.h"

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

int64_t free_device_bytes();
// Null for 0 bytes.
std::shared_ptr<void> allocate_device(int64_t bytes);

Step prepare_sort(const SortCall& call);

// Fills the cache with lines that no later kernel has to write back. In eraser.cu.
void read_through(void* zeros, int64_t bytes);

}  // namespace graphplace::replay::cuda
