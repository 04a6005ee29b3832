// All use of cuDNN is here, and through its legacy calls, which cuDNN 8 and 9 both have.

#include "replay/cuda/cudnn_kernels.h"

#include <cudnn.h>

#include <array>
#include <cmath>
#include <stdexcept>

#include "replay/common/conventions.h"

namespace graphplace::replay::cuda {
namespace {

// result = 1 * computed + 0 * result
constexpr float kOne = 1;
constexpr float kZero = 0;

void check(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) {
    throw std::runtime_error(std::string("cuDNN: ") + cudnnGetErrorString(status));
  }
}

cudnnTensorFormat_t format_of(const Image& op) {
  return op.channels_first ? CUDNN_TENSOR_NCHW : CUDNN_TENSOR_NHWC;
}

using TensorDescriptor = std::shared_ptr<cudnnTensorStruct>;

TensorDescriptor describe_tensor(const Quad& sizes, cudnnTensorFormat_t format) {
  auto tensor = make_handle(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor, check);
  check(cudnnSetTensor4dDescriptor(tensor.get(), format, CUDNN_DATA_FLOAT, sizes[0], sizes[1],
                                   sizes[2], sizes[3]));
  return tensor;
}

TensorDescriptor describe_input(const Image& op) {
  return describe_tensor({op.batch, op.in_channels, op.height.input, op.width.input},
                         format_of(op));
}

TensorDescriptor describe_output(const Image& op, int64_t channels) {
  return describe_tensor({op.batch, channels, op.height.output, op.width.output}, format_of(op));
}

TensorDescriptor describe_channels(const Image& op) {
  return describe_tensor({1, op.in_channels, 1, 1}, CUDNN_TENSOR_NCHW);
}

// The three passes of a convolution have calls of one shape: two operands, the convolution and the
// result. Each operand is a descriptor and its memory.
template <class Descriptor>
struct Operand {
  std::shared_ptr<Descriptor> layout;
  float* data;
};

template <class Trial, class Find, class WorkspaceSize, class Run>
struct Pass {
  Find find;
  WorkspaceSize workspace_size;
  Run run;
  decltype(Trial::algo) large_tile_winograd;
};

template <class Trial, class Find, class WorkspaceSize, class Run>
Pass<Trial, Find, WorkspaceSize, Run> pass(Find find, WorkspaceSize workspace_size, Run run,
                                           decltype(Trial::algo) large_tile_winograd) {
  return {find, workspace_size, run, large_tile_winograd};
}

// Lets cuDNN time its algorithms, and takes the fastest whose workspace fits.
template <class Trial, class... Calls, class First, class Second, class Result>
void set_up_pass(CudaJob& job, cudnnHandle_t handle, const Pass<Trial, Calls...>& pass,
                 const Operand<First>& first, const Operand<Second>& second,
                 const std::shared_ptr<cudnnConvolutionStruct>& conv,
                 const Operand<Result>& result) {
  constexpr int kMaxTrials = 32;
  std::array<Trial, kMaxTrials> trials{};
  int count = 0;
  check(pass.find(handle, first.layout.get(), second.layout.get(), conv.get(), result.layout.get(),
                  kMaxTrials, &count, trials.data()));
  const Image& op = job.kernel().image;
  for (int i = 0; i < count; ++i) {
    const auto algorithm = trials[i].algo;
    // Winograd's rounding error grows quickly with its tile, and so with the window.
    const bool imprecise = algorithm == pass.large_tile_winograd && op.height.window > 3;
    size_t bytes = 0;
    if (trials[i].status != CUDNN_STATUS_SUCCESS || imprecise ||
        pass.workspace_size(handle, first.layout.get(), second.layout.get(), conv.get(),
                            result.layout.get(), algorithm, &bytes) != CUDNN_STATUS_SUCCESS ||
        static_cast<int64_t>(bytes) > free_device_bytes() / 10 * 9) {
      continue;
    }
    void* workspace = job.allocate<char>(static_cast<int64_t>(bytes));
    job.on_call([=] {
      check(pass.run(handle, &kOne, first.layout.get(), first.data, second.layout.get(),
                     second.data, conv.get(), algorithm, workspace, bytes, &kZero,
                     result.layout.get(), result.data));
    });
    return;
  }
  throw std::runtime_error("cuDNN has no algorithm for this convolution that fits GPU memory");
}

}  // namespace

Cudnn::Cudnn(cudaStream_t stream) : handle_(make_handle(cudnnCreate, cudnnDestroy, check)) {
  check(cudnnSetStream(handle_.get(), stream));
}

std::string Cudnn::version() {
  int major = 0;
  int minor = 0;
  check(cudnnGetProperty(MAJOR_VERSION, &major));
  check(cudnnGetProperty(MINOR_VERSION, &minor));
  return std::to_string(major) + "." + std::to_string(minor);
}

void Cudnn::set_up_conv(CudaJob& job) const {
  const Image& op = job.kernel().image;
  const Staging input = padded_input(op);
  const Staging filter = transposed_filter(op);

  const Operand<cudnnTensorStruct> x = {describe_tensor(input.device_sizes, format_of(op)),
                                        job.upload(0, input)};
  const Operand<cudnnFilterStruct> w = {
      make_handle(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor, check),
      job.upload(1, filter)};
  check(cudnnSetFilter4dDescriptor(w.layout.get(), CUDNN_DATA_FLOAT, format_of(op), filter.sizes[0],
                                   filter.sizes[1], filter.sizes[2], filter.sizes[3]));
  const Operand<cudnnTensorStruct> y = {describe_output(op, op.out_channels), job.upload(2)};

  const auto conv =
      make_handle(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor, check);
  check(cudnnSetConvolution2dDescriptor(conv.get(), even_padding(op.height), even_padding(op.width),
                                        op.height.stride, op.width.stride, op.height.dilation,
                                        op.width.dilation, CUDNN_CROSS_CORRELATION,
                                        CUDNN_DATA_FLOAT));
  // The default would round the operands to TF32, which is not float32 and would not verify.
  check(cudnnSetConvolutionMathType(conv.get(), CUDNN_FMA_MATH));

  if (job.kernel().family == Family::conv_forward) {
    set_up_pass(job, handle_.get(),
                pass<cudnnConvolutionFwdAlgoPerf_t>(
                    cudnnFindConvolutionForwardAlgorithm, cudnnGetConvolutionForwardWorkspaceSize,
                    cudnnConvolutionForward, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED),
                x, w, conv, y);
  } else if (job.kernel().family == Family::conv_backward_data) {
    set_up_pass(
        job, handle_.get(),
        pass<cudnnConvolutionBwdDataAlgoPerf_t>(
            cudnnFindConvolutionBackwardDataAlgorithm, cudnnGetConvolutionBackwardDataWorkspaceSize,
            cudnnConvolutionBackwardData, CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED),
        w, y, conv, x);
  } else {
    set_up_pass(job, handle_.get(),
                pass<cudnnConvolutionBwdFilterAlgoPerf_t>(
                    cudnnFindConvolutionBackwardFilterAlgorithm,
                    cudnnGetConvolutionBackwardFilterWorkspaceSize, cudnnConvolutionBackwardFilter,
                    CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED),
                x, y, conv, w);
  }
}

void Cudnn::set_up_pool(CudaJob& job) const {
  const Image& op = job.kernel().image;
  if (op.height.dilation != 1 || op.width.dilation != 1) {
    throw std::runtime_error("cuDNN has no dilated pooling");
  }
  // Only the padding before is given. The size of the output says how far the windows go.
  const auto pool = make_handle(cudnnCreatePoolingDescriptor, cudnnDestroyPoolingDescriptor, check);
  check(cudnnSetPooling2dDescriptor(
      pool.get(), op.average ? CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING : CUDNN_POOLING_MAX,
      CUDNN_NOT_PROPAGATE_NAN, op.height.window, op.width.window, op.height.pad_before,
      op.width.pad_before, op.height.stride, op.width.stride));
  const TensorDescriptor input = describe_input(op);
  const TensorDescriptor output = describe_output(op, op.in_channels);
  cudnnHandle_t handle = handle_.get();

  const bool is_forward = job.kernel().family == Family::pool_forward;
  const float* x = job.upload(0);
  float* y = is_forward ? job.upload(1) : job.allocate<float>(job.buffer(1).elements);
  const auto forward = [=] {
    check(cudnnPoolingForward(handle, pool.get(), &kOne, input.get(), x, &kZero, output.get(), y));
  };
  if (is_forward) return job.on_call(forward);

  forward();  // The gradient looks for y's values in x.
  const float* dy = job.upload(1);
  float* dx = job.upload(2);
  job.on_call([=] {
    check(cudnnPoolingBackward(handle, pool.get(), &kOne, output.get(), y, output.get(), dy,
                               input.get(), x, &kZero, input.get(), dx));
  });
}

void Cudnn::set_up_batch_norm_forward(CudaJob& job) const {
  const Image& op = job.kernel().image;
  const TensorDescriptor image = describe_input(op);
  const TensorDescriptor channels = describe_channels(op);
  cudnnHandle_t handle = handle_.get();
  const float* x = job.upload(0);
  const float* scale = job.upload(1);
  float* mean = job.upload(2);
  float* variance = job.upload(3);
  const float* offset = job.upload(4);
  float* y = job.upload(5);
  if (!op.training) {
    return job.on_call([=] {
      check(cudnnBatchNormalizationForwardInference(
          handle, CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, image.get(), x, image.get(), y,
          channels.get(), scale, offset, mean, variance, kBatchNormEpsilon));
    });
  }
  job.on_call([=] {
    check(cudnnBatchNormalizationForwardTraining(
        handle, CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, image.get(), x, image.get(), y,
        channels.get(), scale, offset, /*exponentialAverageFactor=*/1,
        /*resultRunningMean=*/nullptr, /*resultRunningVariance=*/nullptr, kBatchNormEpsilon, mean,
        variance));
  });
  // In the variance's place, cuDNN saves 1 / sqrt(variance + epsilon).
  job.on_fetch([saved = static_cast<float*>(job.buffer(3).data), count = op.in_channels] {
    for (int64_t c = 0; c < count; ++c) saved[c] = 1 / (saved[c] * saved[c]) - kBatchNormEpsilon;
  });
}

void Cudnn::set_up_batch_norm_backward(CudaJob& job) const {
  const Image& op = job.kernel().image;
  if (!op.training) return set_up_frozen_batch_norm_backward(job);

  const auto* variance = static_cast<const float*>(job.buffer(3).data);
  std::vector<float> inverses(variance, variance + op.in_channels);
  for (float& value : inverses) value = 1 / std::sqrt(value + kBatchNormEpsilon);

  const TensorDescriptor image = describe_input(op);
  const TensorDescriptor channels = describe_channels(op);
  cudnnHandle_t handle = handle_.get();
  const float* x = job.upload(0);
  const float* scale = job.upload(1);
  const float* mean = job.upload(2);
  const float* inverse_deviation = job.copy_to_device(inverses.data(), op.in_channels);
  const float* dy = job.upload(4);
  float* dx = job.upload(5);
  float* dscale = job.upload(6);
  float* doffset = job.upload(7);
  job.on_call([=] {
    check(cudnnBatchNormalizationBackward(handle, CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, &kOne,
                                          &kZero, image.get(), x, image.get(), dy, image.get(), dx,
                                          channels.get(), scale, dscale, doffset, kBatchNormEpsilon,
                                          mean, inverse_deviation));
  });
}

}  // namespace graphplace::replay::cuda
