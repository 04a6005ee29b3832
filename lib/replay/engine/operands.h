#pragma once

#include <stdexcept>
#include <utility>

#include "replay/common/conventions.h"
#include "replay/engine/tensor.h"

// What the parts of operands_of() share.
namespace graphplace::replay {

inline constexpr Distribution kPositive = {0.0625, 4};
// Also gradients: a gradient of 0 would let slots decay into denormals, which are slow.
inline constexpr Distribution kNonZero = {0.25, 2, Distribution::Kind::either_sign};
// It reaches both of relu6's bends and the flat ends of tanh.
inline constexpr Distribution kWide = {-8, 8};
inline constexpr Distribution kMask = {0, 2, Distribution::Kind::whole};
// So that a kernel that forgets a mean is caught.
inline constexpr Distribution kOffCentre = {-1, 2};

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

template <class... Tensors>
Operands list(Tensors... tensors) {
  Operands operands;
  (operands.push_back(std::move(tensors)), ...);
  return operands;
}

// A side input is what the result holds beforehand.
inline Role role_of_result(const Kernel& kernel) {
  return kernel.epilogue.adds_side_input ? Role::updated : Role::output;
}

Sizes sizes_of(const Dims& dims);

// operands_dense.cc
Operands matmul_operands(const Kernel& kernel);
Operands attention_operands(const Attention& op, Element element);
Operands layer_norm_operands(const LayerNorm& op, Element element);

// operands_image.cc
Operands convolution_operands(const Kernel& kernel);
Operands pooling_operands(const Kernel& kernel);
Operands batch_norm_operands(const Kernel& kernel);
Operands resample_operands(const Resample& op, Element element);

// operands_formulas.cc
Operands elementwise_operands(const Elementwise& op, Element element);
Operands fusion_operands(const Task& task);

}  // namespace graphplace::replay
