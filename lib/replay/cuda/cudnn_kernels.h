#pragma once

#include <memory>
#include <string>

#include "replay/cuda/cuda_job.h"

struct cudnnContext;

namespace graphplace::replay::cuda {

// The kernels that cuDNN runs.
class Cudnn {
 public:
  explicit Cudnn(cudaStream_t stream);

  static std::string version();

  void set_up_conv(CudaJob& job) const;
  void set_up_pool(CudaJob& job) const;
  void set_up_batch_norm_forward(CudaJob& job) const;
  void set_up_batch_norm_backward(CudaJob& job) const;

 private:
  std::shared_ptr<cudnnContext> handle_;
};

}  // namespace graphplace::replay::cuda
