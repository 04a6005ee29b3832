#pragma once

#include <memory>
#include <string>

#include "replay/cuda/runtime.h"

struct cudnnContext;

namespace graphplace::replay::cuda {

class Cudnn {
 public:
  Cudnn();

  static std::string version();

  // Lets cuDNN time its algorithms, and takes the fastest whose workspace fits, but for the
  // `rejected`.
  ChosenAlgorithm prepare(const ConvolutionCall& call, uint32_t rejected) const;

 private:
  std::shared_ptr<cudnnContext> handle_;
};

}  // namespace graphplace::replay::cuda
