#include <cublas_v2.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "replay/common/device.h"
#include "replay/cuda/cuda_job.h"
#include "replay/cuda/cudnn_kernels.h"

namespace graphplace::replay::cuda {
namespace {

void check_cublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(std::string("cuBLAS: ") + cublasGetStatusString(status));
  }
}

// cuBLAS is column-major, so it sees each of our matrices transposed, and is asked for b' a' = c'.
// Its default math mode keeps float32 and does not use TF32.
void set_up_matmul(CudaJob& job, cublasHandle_t handle) {
  job.on_call([handle, op = job.kernel().matmul, a = job.upload(0), b = job.upload(1),
               product = job.upload(2)] {
    const float one = 1;
    const float zero = 0;
    const cublasOperation_t a_operation = op.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N;
    const cublasOperation_t b_operation = op.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    const int64_t a_row = op.transpose_a ? op.m : op.k;
    const int64_t b_row = op.transpose_b ? op.k : op.n;
    check_cublas(op.batch == 1
                     ? cublasSgemm(handle, b_operation, a_operation, op.n, op.m, op.k, &one, b,
                                   b_row, a, a_row, &zero, product, op.n)
                     : cublasSgemmStridedBatched(handle, b_operation, a_operation, op.n, op.m, op.k,
                                                 &one, b, b_row, op.k * op.n, a, a_row, op.m * op.k,
                                                 &zero, product, op.n, op.m * op.n, op.batch));
  });
}

// The first visible GPU.
class CudaDevice : public Device {
 public:
  CudaDevice() { check_cublas(cublasSetStream(cublas_.get(), stream_.get())); }

  std::string hardware() const override {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, 0));
    int version = 0;
    check(cudaRuntimeGetVersion(&version));
    return std::string(properties.name) + ", CUDA " + std::to_string(version / 1000) + "." +
           std::to_string(version % 1000 / 10) + ", cuDNN " + Cudnn::version();
  }

  std::unique_ptr<Job> prepare(const abi::Request& request) override {
    auto job = std::make_unique<CudaJob>(request, stream_.get());
    set_up(*job);
    // An algorithm search that ran out of memory must not fail our next launch.
    cudaGetLastError();
    check(cudaDeviceSynchronize());
    return job;
  }

 private:
  void set_up(CudaJob& job) const {
    switch (job.kernel().family) {
      case Family::matmul:
        return set_up_matmul(job, cublas_.get());
      case Family::conv_forward:
      case Family::conv_backward_data:
      case Family::conv_backward_filter:
        return cudnn_.set_up_conv(job);
      case Family::batch_norm_forward:
        return cudnn_.set_up_batch_norm_forward(job);
      case Family::batch_norm_backward:
        return cudnn_.set_up_batch_norm_backward(job);
      case Family::pool_forward:
      case Family::pool_backward:
        return cudnn_.set_up_pool(job);
      case Family::gather:
        return set_up_gather(job);
      case Family::top_k:
        return set_up_top_k(job);
      case Family::add_n:
        return set_up_add_n(job);
      case Family::elementwise:
        return set_up_elementwise(job);
      case Family::update:
        return set_up_update(job);
    }
    throw std::invalid_argument("unknown kernel family");
  }

  // A blocking stream, so that cudaMemcpy is ordered with its work.
  std::shared_ptr<CUstream_st> stream_ = make_handle(cudaStreamCreate, cudaStreamDestroy, check);
  std::shared_ptr<cublasContext> cublas_ = make_handle(cublasCreate, cublasDestroy, check_cublas);
  Cudnn cudnn_{stream_.get()};
};

}  // namespace
}  // namespace graphplace::replay::cuda

const graphplace::replay::abi::Api* graphplace_replay_module() {
  return graphplace::replay::api_of<graphplace::replay::cuda::CudaDevice>();
}
