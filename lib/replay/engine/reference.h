#pragma once

#include <array>
#include <cstdint>

#include "replay/engine/expectations.h"
#include "replay/engine/operands.h"
#include "replay/kernel.h"

// Each kernel's definition in plain loops and double precision. It shares no formula and no index
// arithmetic with the back ends.
namespace graphplace::replay {

// Reads the inputs, so it comes before a kernel that updates them in place.
Expectations reference(const Kernel& kernel, const Operands& operands, bool rounds_to_tf32 = false);

// What it needs beside the operands and the sample.
int64_t reference_bytes(const Kernel& kernel);

// reference_image.cc
Expectations conv_reference(Family family, const Image& op, const Operands& operands,
                            bool rounds_to_tf32);
Expectations pool_reference(Family family, const Image& op, const Operands& operands);
Expectations batch_norm_reference(Family family, const Image& op, const Operands& operands);

// reference_formulas.cc
Expectations elementwise_reference(Formula formula, const Operands& operands);
Expectations cast_reference(const Operands& operands);
Expectations random_reference(const Operands& operands);
Expectations update_reference(const Update& op, const Operands& operands);
std::array<uint32_t, 4> philox_reference(std::array<uint32_t, 4> counter,
                                         std::array<uint32_t, 2> key);

// reference_movement.cc
Expectations rearrange_reference(const Rearrange& op, const Operands& operands);
Expectations pieces_reference(Family family, const Operands& operands);
Expectations gather_reference(const Operands& operands);
Expectations top_k_reference(const TopK& op, const Operands& operands);

}  // namespace graphplace::replay
