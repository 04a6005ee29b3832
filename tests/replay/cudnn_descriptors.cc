// cuDNN itself checks our descriptors. That needs the library, but no GPU.

#include "replay/cuda/nvidia/cudnn_descriptors.h"

#include <doctest/doctest.h>

#include "replay/common/conventions.h"
#include "replay/engine/kernels.h"

namespace graphplace::replay::test {
namespace {

void check_output_size(const Kernel& kernel) {
  const cuda::ConvolutionCall call = cuda::convolution_call(kernel, nullptr, nullptr, nullptr);
  const cuda::CudnnDescriptors described(call);
  int n = 0, c = 0, h = 0, w = 0;
  REQUIRE(cudnnGetConvolution2dForwardOutputDim(described.convolution.get(), described.x.get(),
                                                described.filter.get(), &n, &c, &h,
                                                &w) == CUDNN_STATUS_SUCCESS);
  CHECK(cuda::Quad{n, c, h, w} == call.y.sizes);

  cudnnDataType_t type{};
  int steps[4] = {};
  REQUIRE(cudnnGetTensor4dDescriptor(described.x.get(), &type, &n, &c, &h, &w, &steps[0], &steps[1],
                                     &steps[2], &steps[3]) == CUDNN_STATUS_SUCCESS);
  CHECK(cuda::Quad{steps[0], steps[1], steps[2], steps[3]} ==
        cuda::padded_input(kernel.image).device_strides);
}

TEST_CASE("cuDNN finds the sizes and strides that we do") {
  for (const Image& each : convolutions()) {
    for (const Element element : kFloating) {
      for (const bool channels_first : {false, true}) {
        INFO(each.in_channels, " to ", each.out_channels, " in ", name_of(element));
        Image op = each;
        op.channels_first = channels_first;
        check_output_size(in(element, image(Family::conv_forward, op)).kernel);
      }
    }
  }
}

}  // namespace
}  // namespace graphplace::replay::test
