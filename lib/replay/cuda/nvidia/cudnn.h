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

  // Lets cuDNN time its algorithms, and takes the fastest whose workspace fits.
  Step prepare(const ConvolutionCall& call) const;

 private:
  std::shared_ptr<cudnnContext> handle_;
};

}  // namespace graphplace::replay::cuda
