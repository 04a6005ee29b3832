#pragma once

#include <stdexcept>
#include <utility>
#include <vector>

#include "replay/engine/tensor.h"
#include "replay/kernel.h"

namespace graphplace::replay {

using Operands = std::vector<Tensor>;

// The kernel's tensors in the order of abi.h, without memory. Whatever their layout, images have
// the axes N, C, H, W, filters H, W, I, O and matrices batch, row, column.
// Throws if the description contradicts itself, so no back end sees one that does.
Operands operands_of(const Task& task);

// The rest is what the files of the families share.
namespace operands {

// Each takes any kernel of the families that its file holds.
Operands of_image(const Kernel& kernel);
Operands of_arithmetic(const Kernel& kernel);
Operands of_movement(const Task& task);

inline constexpr Spread kPositive = {0.0625, 4};
// Also gradients: a gradient of 0 would let slots decay into denormals, which are slow.
inline constexpr Spread kNonZero = {0.25, 2, Spread::Kind::either_sign};

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

template <class... Tensors>
Operands list(Tensors... tensors) {
  Operands operands;
  (operands.push_back(std::move(tensors)), ...);
  return operands;
}

Sizes sizes_of(const Dims& dims);
// Values that the element holds, whatever it is.
Spread any_values(Element element);
Tensor indices(const char* name, Role role, Sizes sizes, int64_t bound,
               Spread::Kind kind = Spread::Kind::whole);
// Refuses tensors too large for code that does its index arithmetic in 32 bits.
Operands within_32_bits(Operands operands);

}  // namespace operands
}  // namespace graphplace::replay
