#pragma once

#include <cstdint>

#include "analysis/memory/sized_node.h"

// What TensorFlow's GPU kernels allocate beside their results. The workspace of cuDNN is not in it.
namespace graphplace::gpu_scratch {

int64_t top_k(const SizedNode& kernel);
int64_t softmax(const SizedNode& kernel);
int64_t convolution(const SizedNode& kernel);

}  // namespace graphplace::gpu_scratch
