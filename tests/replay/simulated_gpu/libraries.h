#pragma once

#include "replay/cuda/runtime.h"

// cuBLAS and cuDNN as their manuals define them. Each throws LibraryError where they would refuse.
namespace graphplace::replay::cuda {

void multiply(const GemmCall& call);
void require_consistent(const ConvolutionCall& call);
// Not always, so that both ways are tested.
inline bool fuses_relu(const ConvolutionCall& call) {
  return call.relu_bias != nullptr && call.groups == 1;
}
void convolve(const ConvolutionCall& call);

}  // namespace graphplace::replay::cuda
