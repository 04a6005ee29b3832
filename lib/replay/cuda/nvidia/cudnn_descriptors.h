#pragma once

#include <cudnn.h>

#include <memory>
#include <string>

#include "replay/cuda/nvidia/support.h"

namespace graphplace::replay::cuda {

inline void check_cudnn(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) {
    throw LibraryError(std::string("cuDNN: ") + cudnnGetErrorString(status));
  }
}

// cuDNN makes and checks these without a GPU, and so a test does too.
struct CudnnDescriptors {
  std::shared_ptr<cudnnTensorStruct> x = new_tensor(), y = new_tensor();
  std::shared_ptr<cudnnFilterStruct> filter =
      make_handle(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor, check_cudnn);
  std::shared_ptr<cudnnConvolutionStruct> convolution =
      make_handle(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor, check_cudnn);

  explicit CudnnDescriptors(const ConvolutionCall& call) {
    const cudnnTensorFormat_t format = call.channels_first ? CUDNN_TENSOR_NCHW : CUDNN_TENSOR_NHWC;
    const cudnnDataType_t type = call.element == Element::float32   ? CUDNN_DATA_FLOAT
                                 : call.element == Element::float16 ? CUDNN_DATA_HALF
                                                                    : CUDNN_DATA_BFLOAT16;
    for (const auto& [tensor, n] : {std::pair(x, call.x.sizes), std::pair(y, call.y.sizes)}) {
      check_cudnn(cudnnSetTensor4dDescriptor(tensor.get(), format, type, n[0], n[1], n[2], n[3]));
    }
    const Quad& k = call.filter.sizes;
    check_cudnn(cudnnSetFilter4dDescriptor(filter.get(), type, format, k[0], k[1], k[2], k[3]));
    // Sums are kept in float32 for every type.
    check_cudnn(cudnnSetConvolution2dDescriptor(
        convolution.get(), call.padding[0], call.padding[1], call.stride[0], call.stride[1],
        call.dilation[0], call.dilation[1], CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    check_cudnn(cudnnSetConvolutionGroupCount(convolution.get(), call.groups));
    // For float32 this means TF32.
    check_cudnn(cudnnSetConvolutionMathType(convolution.get(), CUDNN_TENSOR_OP_MATH));
  }

 private:
  static std::shared_ptr<cudnnTensorStruct> new_tensor() {
    return make_handle(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor, check_cudnn);
  }
};

}  // namespace graphplace::replay::cuda
