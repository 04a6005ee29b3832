// The CUDA runtime and cuBLAS.

#include <algorithm>
#include <stdexcept>
#include <string>

#include "replay/common/conventions.h"
#include "replay/cuda/nvidia/convolution.h"
#include "replay/cuda/nvidia/libraries.h"
#include "replay/cuda/nvidia/support.h"

namespace graphplace::replay::cuda {
namespace {

constexpr int kAmpere = 8;

void check_cublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw LibraryError(std::string("cuBLAS: ") + cublas().cublasGetStatusString(status));
  }
}

void multiply(cublasHandle_t handle, const GemmCall& call) {
  const bool takes_bytes = call.element == Element::uint8;
  // The factors have the type that the sums are kept in.
  const float reals[] = {call.factor, call.accumulates ? 1.0F : 0.0F};
  const int32_t integers[] = {1, 0};
  const void* alpha = takes_bytes ? static_cast<const void*>(integers) : reals;
  const void* beta = takes_bytes ? static_cast<const void*>(integers + 1) : reals + 1;
  const cublasComputeType_t sums = takes_bytes ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F;
  const cudaDataType type = takes_bytes                        ? CUDA_R_8I
                            : call.element == Element::float32 ? CUDA_R_32F
                            : call.element == Element::float16 ? CUDA_R_16F
                                                               : CUDA_R_16BF;
  const cudaDataType result = takes_bytes ? CUDA_R_32I : type;
  const GemmCall::Matrix &a = call.a, &b = call.b, &c = call.c;
  const cublasOperation_t on_a = a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  const cublasOperation_t on_b = b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  check_cublas(call.batch == 1
                   ? cublas().cublasGemmEx(handle, on_a, on_b, call.m, call.n, call.k, alpha,
                                           a.data, type, a.leading, b.data, type, b.leading, beta,
                                           c.data, result, c.leading, sums, CUBLAS_GEMM_DEFAULT)
                   : cublas().cublasGemmStridedBatchedEx(
                         handle, on_a, on_b, call.m, call.n, call.k, alpha, a.data, type, a.leading,
                         a.stride, b.data, type, b.leading, b.stride, beta, c.data, result,
                         c.leading, c.stride, call.batch, sums, CUBLAS_GEMM_DEFAULT));
}

cudaDeviceProp first_device() {
  cudaDeviceProp properties{};
  const cudaError_t status = cudaGetDeviceProperties(&properties, 0);
  if (status == cudaErrorInsufficientDriver) {
    throw std::runtime_error(
        "NVIDIA's driver is too old for CUDA " + std::to_string(CUDART_VERSION / 1000) +
        ", which built the back end; update the driver, or build with an older nvcc");
  }
  check(status);
  return properties;
}

class NvidiaRuntime : public Runtime {
 public:
  NvidiaRuntime() {
    check(cudaMemset(eraser_.get(), 0, eraser_bytes_));
    // The parts of a long sum are added in float32, as the reference expects.
    const int math = CUBLAS_TF32_TENSOR_OP_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    check_cublas(cublas().cublasSetMathMode(cublas_.get(), static_cast<cublasMath_t>(math)));
  }

  std::string hardware() const override {
    int version = 0;
    check(cudaRuntimeGetVersion(&version));
    return std::string(device_.name) + ", CUDA " + std::to_string(version / 1000) + "." +
           std::to_string(version % 1000 / 10) + ", " + library_versions();
  }

  abi::Card card() const override {
    return {static_cast<int64_t>(device_.totalGlobalMem), device_.major + device_.minor / 10.0};
  }
  bool has_tf32() const override { return device_.major >= kAmpere; }
  int64_t cache_bytes() const override { return device_.l2CacheSize; }

  std::shared_ptr<void> allocate(int64_t bytes) override { return allocate_device(bytes); }

  std::shared_ptr<void> allocate_pinned(int64_t bytes) override {
    void* memory = nullptr;
    check(cudaMallocHost(&memory, bytes));
    return {memory, cudaFreeHost};
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  }

  void clear(void* memory, int64_t bytes) override { check(cudaMemsetAsync(memory, 0, bytes)); }

  double time(const Step& step) override {
    // The GPU is still busy with this while the step is queued, so it does not wait for the host.
    for (int turn = 0; turn < 4; ++turn) read_through(eraser_.get(), eraser_bytes_);
    check(cudaEventRecord(start_.get()));
    step();
    check(cudaEventRecord(stop_.get()));
    check(cudaEventSynchronize(stop_.get()));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()));
    return milliseconds / 1e3;
  }

  Step prepare(const GemmCall& call) override {
    require_hardware_for(call.element);
    return [call, handle = cublas_.get()] { multiply(handle, call); };
  }

  ChosenAlgorithm prepare(const ConvolutionCall& call, uint32_t rejected) override {
    require_hardware_for(call.element);
    return convolutions_.prepare(call, rejected);
  }

  Step prepare(const SortCall& call) override { return prepare_sort(call); }

 private:
  void require_hardware_for(Element element) const {
    if (element == Element::bfloat16 && device_.major < kAmpere) {
      throw std::runtime_error("this GPU does not multiply in bfloat16");
    }
  }

  cudaDeviceProp device_ = first_device();
  int64_t eraser_bytes_ = std::max(int64_t{4} * device_.l2CacheSize, int64_t{64} << 20);
  std::shared_ptr<void> eraser_ = allocate_device(eraser_bytes_);
  std::shared_ptr<CUevent_st> start_ = make_handle(cudaEventCreate, cudaEventDestroy, check);
  std::shared_ptr<CUevent_st> stop_ = make_handle(cudaEventCreate, cudaEventDestroy, check);
  std::shared_ptr<cublasContext> cublas_ =
      make_handle(cublas().cublasCreate_v2, cublas().cublasDestroy_v2, check_cublas);
  Convolutions convolutions_;
};

}  // namespace

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, or the next kernel would be blamed for it.
  throw LibraryError(std::string("CUDA: ") + cudaGetErrorString(status));
}

int64_t free_device_bytes() {
  size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total));
  return static_cast<int64_t>(free);
}

std::shared_ptr<void> allocate_device(int64_t bytes) {
  if (bytes == 0) return nullptr;
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw std::runtime_error(too_large(bytes, free_device_bytes(), "further GPU memory"));
  }
  check(status);
  return {memory, cudaFree};
}

std::unique_ptr<Runtime> open_runtime() { return std::make_unique<NvidiaRuntime>(); }

}  // namespace graphplace::replay::cuda
