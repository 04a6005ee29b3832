#pragma once

#include "replay/cpu/cpu_job.h"

// Our own convolutions, each in the file of its name.
namespace graphplace::replay::cpu {

// In float32, with the channels last. A gradient stands in the place of its tensor.
struct ConvolutionOperands {
  float *x, *filter, *y;
  const float* bias;
};

bool suits_depthwise(const Kernel& kernel);
CpuJob::Way depthwise(CpuJob& job, const ConvolutionOperands& data);

// The rest are for an image without groups.
bool suits_winograd(const Image& op);
CpuJob::Way winograd(CpuJob& job, const ConvolutionOperands& data);

bool suits_thin_gradient(const Kernel& kernel);
CpuJob::Way thin_gradient(CpuJob& job, const ConvolutionOperands& data);

}  // namespace graphplace::replay::cpu
