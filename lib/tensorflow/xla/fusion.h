#pragma once

#include "tensorflow/xla/kernel.h"

namespace graphplace::tf::xla {

// XLA's priority fusion: an instruction goes into all of its readers or into none, and those that
// save the most time go first. Gives a kernel for each value, without outputs if it is not stored.
std::vector<Kernel> fuse(const Program& program, const Choices& choices);

}  // namespace graphplace::tf::xla
