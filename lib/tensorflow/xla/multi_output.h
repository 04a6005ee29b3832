#pragma once

#include "tensorflow/xla/kernel.h"

namespace graphplace::tf::xla {

// XLA's multi-output fusion: two kernels over the same elements become one, if they share an
// operand or one reads the other. Both results are still stored, and are now made together.
void fuse_outputs(const Program& program, Kernels& kernels);

}  // namespace graphplace::tf::xla
