#pragma once

#include <memory>

#include "replay/cuda/runtime.h"

struct cudnnContext;

namespace graphplace::replay::cuda {

class Convolutions {
 public:
  Convolutions();

  // Lets cuDNN time its algorithms, and takes the fastest whose workspace fits, but for the
  // `rejected`.
  ChosenAlgorithm prepare(const ConvolutionCall& call, uint32_t rejected) const;

 private:
  std::shared_ptr<cudnnContext> handle_;
};

}  // namespace graphplace::replay::cuda
