#pragma once

#include <cstdint>

#include "replay/common/host_device.h"

// What an element-wise kernel computes.
namespace graphplace::replay {

// Operands come in TensorFlow's order: relu_grad(dy, x), sigmoid_grad(y, dy), select(mask, a, b).
enum class Formula : int32_t {
  // One operand.
  relu,
  relu6,
  leaky_relu,
  elu,
  selu,
  softplus,
  softsign,
  swish,
  hard_sigmoid,
  hard_swish,
  mish,
  gelu,
  fast_gelu,
  sigmoid,
  tanh,
  erf,
  erfc,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  sqrt,
  rsqrt,
  square,
  neg,
  abs,
  sign,
  floor,
  ceil,
  round,
  reciprocal,
  confine,  // The magnitude, kept from 1/16 to 4: in the domain of every other formula.
  bitwise_not,
  is_finite,
  is_nan,
  is_inf,
  logical_not,
  // Two operands.
  add,
  sub,
  mul,
  mul_no_nan,
  div,
  div_no_nan,
  floor_div,
  floor_mod,
  mod,
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  left_shift,
  right_shift,
  pow,
  maximum,
  minimum,
  squared_difference,
  prelu,
  bias_gelu,
  bias_fast_gelu,
  gated_swish,
  relu_grad,
  relu6_grad,
  leaky_relu_grad,
  elu_grad,
  selu_grad,
  softplus_grad,
  softsign_grad,
  sigmoid_grad,
  tanh_grad,
  sqrt_grad,
  rsqrt_grad,
  reciprocal_grad,
  greater,
  greater_equal,
  less,
  less_equal,
  equal,
  not_equal,
  logical_and,
  logical_or,
  // Three operands.
  select,
  clip,
};

inline constexpr Formula kLastFormula = Formula::clip;

GP_HOST_DEVICE constexpr int arity(Formula formula) {
  return formula >= Formula::select ? 3 : formula >= Formula::add ? 2 : 1;
}

GP_HOST_DEVICE constexpr bool is_logical(Formula formula) {
  return formula == Formula::logical_not || formula == Formula::logical_and ||
         formula == Formula::logical_or;
}

GP_HOST_DEVICE constexpr bool compares(Formula formula) {
  return formula >= Formula::greater && formula <= Formula::not_equal;
}

GP_HOST_DEVICE constexpr bool gives_mask(Formula formula) {
  return compares(formula) || is_logical(formula) ||
         (formula >= Formula::is_finite && formula <= Formula::is_inf);
}

GP_HOST_DEVICE constexpr bool takes_reals(Formula formula) {
  return formula != Formula::bitwise_not &&
         (formula < Formula::floor_div || formula > Formula::right_shift);
}

GP_HOST_DEVICE constexpr bool takes_integers(Formula formula) {
  using F = Formula;
  return !takes_reals(formula) || compares(formula) || formula >= F::select ||
         (formula >= F::square && formula <= F::sign) || (formula >= F::add && formula <= F::mul) ||
         formula == F::div || formula == F::maximum || formula == F::minimum;
}

}  // namespace graphplace::replay
