// Convolution through cuDNN's legacy calls, which cuDNN 8 and 9 both have.

#include "replay/cuda/nvidia/cudnn.h"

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
  static constexpr auto kFind = cudnnFindConvolutionForwardAlgorithm;
  static constexpr auto kWorkspace = cudnnGetConvolutionForwardWorkspaceSize;
  static constexpr auto kRun = cudnnConvolutionForward;
};

struct BackwardData {
  using Trial = cudnnConvolutionBwdDataAlgoPerf_t;
  static constexpr auto kFind = cudnnFindConvolutionBackwardDataAlgorithm;
  static constexpr auto kWorkspace = cudnnGetConvolutionBackwardDataWorkspaceSize;
  static constexpr auto kRun = cudnnConvolutionBackwardData;
};

struct BackwardFilter {
  using Trial = cudnnConvolutionBwdFilterAlgoPerf_t;
  static constexpr auto kFind = cudnnFindConvolutionBackwardFilterAlgorithm;
  static constexpr auto kWorkspace = cudnnGetConvolutionBackwardFilterWorkspaceSize;
  static constexpr auto kRun = cudnnConvolutionBackwardFilter;
};

template <class Pass, class First, class Second, class Result>
ChosenAlgorithm fastest(cudnnHandle_t handle, uint32_t rejected, const CudnnDescriptors& described,
                        const Operand<First>& first, const Operand<Second>& second,
                        const Operand<Result>& result) {
  constexpr int kMaxTrials = 32;
  const auto convolution = described.convolution;
  std::vector<typename Pass::Trial> trials(kMaxTrials);
  int count = 0;
  check_cudnn(Pass::kFind(handle, first.layout.get(), second.layout.get(), convolution.get(),
                          result.layout.get(), kMaxTrials, &count, trials.data()));
  cudaGetLastError();  // A trial that ran out of memory must not fail our next launch.
  trials.resize(count);

  bool lacks_memory = false;
  for (const auto& trial : trials) {
    const uint32_t bit = 1U << trial.algo;
    lacks_memory |= trial.status == CUDNN_STATUS_ALLOC_FAILED;
    if (trial.status != CUDNN_STATUS_SUCCESS || (rejected & bit) != 0) continue;
    check_cudnn(cudnnSetConvolutionMathType(convolution.get(), trial.mathType));
    size_t bytes = 0;
    if (Pass::kWorkspace(handle, first.layout.get(), second.layout.get(), convolution.get(),
                         result.layout.get(), trial.algo, &bytes) != CUDNN_STATUS_SUCCESS) {
      continue;
    }
    if (static_cast<int64_t>(bytes) > free_device_bytes() / 10 * 9) {
      lacks_memory = true;
      continue;
    }
    Step step = [=, algorithm = trial.algo,
                 workspace = allocate_device(static_cast<int64_t>(bytes))] {
      const float one = 1, zero = 0;
      check_cudnn(Pass::kRun(handle, &one, first.layout.get(), first.data, second.layout.get(),
                             second.data, convolution.get(), algorithm, workspace.get(), bytes,
                             &zero, result.layout.get(), result.data));
    };
    return {std::move(step), bit};
  }
  if (!lacks_memory) throw LibraryError("cuDNN has no algorithm for it");
  throw std::runtime_error("cuDNN has no algorithm whose workspace fits " +
                           std::to_string(free_device_bytes() >> 20) + " MiB");
}

}  // namespace

Cudnn::Cudnn() : handle_(make_handle(cudnnCreate, cudnnDestroy, check_cudnn)) {}

std::string Cudnn::version() {
  int major = 0, minor = 0;
  check_cudnn(cudnnGetProperty(MAJOR_VERSION, &major));
  check_cudnn(cudnnGetProperty(MINOR_VERSION, &minor));
  return std::to_string(major) + "." + std::to_string(minor);
}

ChosenAlgorithm Cudnn::prepare(const ConvolutionCall& call, uint32_t rejected) const {
  // The search works on tensors of its own.
  int64_t bytes = 0;
  for (const Quad& sizes : {call.x.sizes, call.filter.sizes, call.y.sizes}) {
    bytes += sizes[0] * sizes[1] * sizes[2] * sizes[3] * size_of(call.element);
  }
  if (bytes > free_device_bytes()) {
    throw std::runtime_error(too_large(bytes, free_device_bytes(), "further GPU memory"));
  }
  const CudnnDescriptors described(call);
  const Operand<cudnnTensorStruct> x = {described.x, call.x.data}, y = {described.y, call.y.data};
  const Operand<cudnnFilterStruct> filter = {described.filter, call.filter.data};
  if (call.pass == Family::conv_forward) {
    return fastest<Forward>(handle_.get(), rejected, described, x, filter, y);
  }
  if (call.pass == Family::conv_backward_data) {
    return fastest<BackwardData>(handle_.get(), rejected, described, filter, y, x);
  }
  return fastest<BackwardFilter>(handle_.get(), rejected, described, x, y, filter);
}

}  // namespace graphplace::replay::cuda
