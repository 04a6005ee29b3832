#pragma once

#include "replay/engine/expectations.h"
#include "replay/engine/operands.h"
#include "replay/kernel.h"

// Each kernel's definition in plain loops and double precision. It shares no formula and no index
// arithmetic with the back ends.
namespace graphplace::replay {

// Reads the inputs, so it comes before a kernel that updates them in place.
Expectations reference(const Kernel& kernel, const Operands& operands);

// The families of reference_image.cc.
Expectations conv_reference(Family family, const Image& op, const Operands& operands);
Expectations pool_reference(Family family, const Image& op, const Operands& operands);
Expectations batch_norm_reference(Family family, const Image& op, const Operands& operands);

}  // namespace graphplace::replay
