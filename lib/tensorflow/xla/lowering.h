#pragma once

#include "tensorflow/xla/compiler.h"
#include "tensorflow/xla/program.h"

namespace graphplace::tf::xla {

// The call's nodes as instructions. Shapes are constants, views are gone, and equal nodes on
// equal inputs are one.
Program lower(const Target& target, const CompiledCall& call);

}  // namespace graphplace::tf::xla
