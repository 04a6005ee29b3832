#include "replay/cuda/nvidia/convolution.h"

#include <vector>

#include "replay/common/conventions.h"
#include "replay/cuda/nvidia/cudnn_descriptors.h"

namespace graphplace::replay::cuda {
namespace {

// The three passes have calls of one shape: two operands, the convolution and the result.
template <class Descriptor>
struct Operand {
  std::shared_ptr<Descriptor> layout;
  void* data;
};

struct Forward {
  using Trial = cudnnConvolutionFwdAlgoPerf_t;
  static constexpr auto kFind = &CudnnLibrary::cudnnFindConvolutionForwardAlgorithm;
  static constexpr auto kWorkspace = &CudnnLibrary::cudnnGetConvolutionForwardWorkspaceSize;
  static constexpr auto kRun = &CudnnLibrary::cudnnConvolutionForward;
};

struct BackwardData {
  using Trial = cudnnConvolutionBwdDataAlgoPerf_t;
  static constexpr auto kFind = &CudnnLibrary::cudnnFindConvolutionBackwardDataAlgorithm;
  static constexpr auto kWorkspace = &CudnnLibrary::cudnnGetConvolutionBackwardDataWorkspaceSize;
  static constexpr auto kRun = &CudnnLibrary::cudnnConvolutionBackwardData;
};

struct BackwardFilter {
  using Trial = cudnnConvolutionBwdFilterAlgoPerf_t;
  static constexpr auto kFind = &CudnnLibrary::cudnnFindConvolutionBackwardFilterAlgorithm;
  static constexpr auto kWorkspace = &CudnnLibrary::cudnnGetConvolutionBackwardFilterWorkspaceSize;
  static constexpr auto kRun = &CudnnLibrary::cudnnConvolutionBackwardFilter;
};

// The convolution with its bias and Relu, or nothing if cuDNN has no such kernel for the algorithm.
Step with_bias_and_relu(cudnnHandle_t handle, const ConvolutionCall& call,
                        const CudnnDescriptors& described, cudnnConvolutionFwdAlgo_t algorithm,
                        const std::shared_ptr<void>& workspace, size_t bytes) {
  const auto run = [=](void* y) {
    const float one = 1, kept = call.accumulates ? 1 : 0;
    return cudnn().cudnnConvolutionBiasActivationForward(
        handle, &one, described.x.get(), call.x.data, described.filter.get(), call.filter.data,
        described.convolution.get(), algorithm, workspace.get(), bytes, &kept, described.y.get(),
        call.y.data, described.bias.get(), call.relu_bias, described.relu.get(), described.y.get(),
        y);
  };
  // Only a call tells, and it must not touch the result yet.
  if (run(allocate_device(count_of(call.y.sizes) * size_of(call.element)).get()) !=
      CUDNN_STATUS_SUCCESS)
    return nullptr;
  return [=] { check_cudnn(run(call.y.data)); };
}

template <class Pass, class First, class Second, class Result>
ChosenAlgorithm fastest(cudnnHandle_t handle, const ConvolutionCall& call, uint32_t rejected,
                        const CudnnDescriptors& described, const Operand<First>& first,
                        const Operand<Second>& second, const Operand<Result>& result) {
  constexpr int kMaxTrials = 32;
  const auto convolution = described.convolution;
  std::vector<typename Pass::Trial> trials(kMaxTrials);
  int count = 0;
  check_cudnn((cudnn().*Pass::kFind)(handle, first.layout.get(), second.layout.get(),
                                     convolution.get(), result.layout.get(), kMaxTrials, &count,
                                     trials.data()));
  cudaGetLastError();  // A trial that ran out of memory must not fail our next launch.
  trials.resize(count);

  bool lacks_memory = false;
  for (const auto& trial : trials) {
    const uint32_t bit = 1U << trial.algo;
    lacks_memory |= trial.status == CUDNN_STATUS_ALLOC_FAILED;
    if (trial.status != CUDNN_STATUS_SUCCESS || (rejected & bit) != 0) continue;
    check_cudnn(cudnn().cudnnSetConvolutionMathType(convolution.get(), trial.mathType));
    size_t bytes = 0;
    if ((cudnn().*Pass::kWorkspace)(handle, first.layout.get(), second.layout.get(),
                                    convolution.get(), result.layout.get(), trial.algo,
                                    &bytes) != CUDNN_STATUS_SUCCESS) {
      continue;
    }
    if (static_cast<int64_t>(bytes) > free_device_bytes() / 10 * 9) {
      lacks_memory = true;
      continue;
    }
    const std::shared_ptr<void> workspace = allocate_device(static_cast<int64_t>(bytes));
    if constexpr (std::is_same_v<Pass, Forward>) {
      // If only the fused kernel is wrong, the algorithm is tried again without it.
      const uint32_t fused_bit = bit << 16;
      const Step fused =
          call.relu_bias != nullptr && (rejected & fused_bit) == 0
              ? with_bias_and_relu(handle, call, described, trial.algo, workspace, bytes)
              : nullptr;
      if (fused) return {fused, fused_bit, true};
    }
    Step step = [=, algorithm = trial.algo] {
      const float one = 1, kept = call.accumulates ? 1 : 0;
      check_cudnn((cudnn().*Pass::kRun)(handle, &one, first.layout.get(), first.data,
                                        second.layout.get(), second.data, convolution.get(),
                                        algorithm, workspace.get(), bytes, &kept,
                                        result.layout.get(), result.data));
    };
    return {std::move(step), bit};
  }
  if (!lacks_memory) throw LibraryError("cuDNN has no algorithm for it");
  throw std::runtime_error("cuDNN has no algorithm whose workspace fits " +
                           std::to_string(free_device_bytes() >> 20) + " MiB");
}

}  // namespace

Convolutions::Convolutions()
    : handle_(make_handle(cudnn().cudnnCreate, cudnn().cudnnDestroy, check_cudnn)) {}

ChosenAlgorithm Convolutions::prepare(const ConvolutionCall& call, uint32_t rejected) const {
  // The search works on tensors of its own.
  int64_t bytes = 0;
  for (const Extents& sizes : {call.x.sizes, call.filter.sizes, call.y.sizes}) {
    bytes += count_of(sizes) * size_of(call.element);
  }
  if (bytes > free_device_bytes()) {
    throw std::runtime_error(too_large(bytes, free_device_bytes(), "further GPU memory"));
  }
  const CudnnDescriptors described(call);
  const Operand<cudnnTensorStruct> x = {described.x, call.x.data}, y = {described.y, call.y.data};
  const Operand<cudnnFilterStruct> filter = {described.filter, call.filter.data};
  if (call.pass == Family::conv_forward) {
    return fastest<Forward>(handle_.get(), call, rejected, described, x, filter, y);
  }
  if (call.pass == Family::conv_backward_data) {
    return fastest<BackwardData>(handle_.get(), call, rejected, described, filter, y, x);
  }
  return fastest<BackwardFilter>(handle_.get(), call, rejected, described, x, y, filter);
}

}  // namespace graphplace::replay::cuda
