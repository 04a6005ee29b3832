#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "replay/cuda/nvidia/libraries.h"
#include "replay/cuda/nvidia/support.h"

namespace graphplace::replay::cuda {

inline void check_cudnn(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) {
    throw LibraryError(std::string("cuDNN: ") + cudnn().cudnnGetErrorString(status));
  }
}

// cuDNN makes and checks these without a GPU, and so a test does too.
struct CudnnDescriptors {
  std::shared_ptr<cudnnTensorStruct> x, y, bias;
  std::shared_ptr<cudnnFilterStruct> filter = make_handle(
      cudnn().cudnnCreateFilterDescriptor, cudnn().cudnnDestroyFilterDescriptor, check_cudnn);
  std::shared_ptr<cudnnConvolutionStruct> convolution =
      make_handle(cudnn().cudnnCreateConvolutionDescriptor,
                  cudnn().cudnnDestroyConvolutionDescriptor, check_cudnn);
  std::shared_ptr<cudnnActivationStruct> relu =
      make_handle(cudnn().cudnnCreateActivationDescriptor, cudnn().cudnnDestroyActivationDescriptor,
                  check_cudnn);

  explicit CudnnDescriptors(const ConvolutionCall& call) {
    const cudnnDataType_t type = call.element == Element::float32   ? CUDNN_DATA_FLOAT
                                 : call.element == Element::float16 ? CUDNN_DATA_HALF
                                                                    : CUDNN_DATA_BFLOAT16;
    const int axes = call.is_volume ? 3 : 2;
    const auto as_given = [&](std::span<const int64_t> values) {
      std::vector<int> numbers(values.begin(), values.end());
      if (!call.is_volume) numbers.erase(numbers.end() - 3);
      return numbers;
    };
    const auto tensor = [&](const Extents& sizes) {
      auto made = make_handle(cudnn().cudnnCreateTensorDescriptor,
                              cudnn().cudnnDestroyTensorDescriptor, check_cudnn);
      check_cudnn(cudnn().cudnnSetTensorNdDescriptor(
          made.get(), type, 2 + axes, as_given(sizes).data(),
          as_given(dense_strides(sizes, call.channels_first)).data()));
      return made;
    };
    x = tensor(call.x.sizes);
    y = tensor(call.y.sizes);
    bias = tensor({1, call.y.sizes[1], 1, 1, 1});
    check_cudnn(cudnn().cudnnSetFilterNdDescriptor(
        filter.get(), type, call.channels_first ? CUDNN_TENSOR_NCHW : CUDNN_TENSOR_NHWC, 2 + axes,
        as_given(call.filter.sizes).data()));
    // Sums are kept in float32 for every type.
    check_cudnn(cudnn().cudnnSetConvolutionNdDescriptor(
        convolution.get(), axes, as_given(call.padding).data(), as_given(call.stride).data(),
        as_given(call.dilation).data(), CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    check_cudnn(
        cudnn().cudnnSetConvolutionGroupCount(convolution.get(), static_cast<int>(call.groups)));
    // For float32 this means TF32.
    check_cudnn(cudnn().cudnnSetConvolutionMathType(convolution.get(), CUDNN_TENSOR_OP_MATH));
    check_cudnn(cudnn().cudnnSetActivationDescriptor(relu.get(), CUDNN_ACTIVATION_RELU,
                                                     CUDNN_NOT_PROPAGATE_NAN, 0));
  }
};

}  // namespace graphplace::replay::cuda
