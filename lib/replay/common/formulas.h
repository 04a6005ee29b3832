#pragma once

#include <cmath>

#include "replay/common/conventions.h"
#include "replay/common/float_math.h"

// The element-wise formulas, as both back ends compute them. True is 1, and false 0.
namespace graphplace::replay {

template <Formula formula>
GP_HOST_DEVICE float evaluate_unary(float a) {
  using F = Formula;
  if constexpr (formula == F::relu) return math::max(a, 0);
  if constexpr (formula == F::relu6) return math::min(math::max(a, 0), 6);
  if constexpr (formula == F::leaky_relu) return math::max(a, kLeak * a);
  if constexpr (formula == F::elu) return math::max(a, 0) + math::expm1(math::min(a, 0));
  if constexpr (formula == F::selu) {
    return kSeluScale * (math::max(a, 0) + kSeluAlpha * math::expm1(math::min(a, 0)));
  }
  if constexpr (formula == F::softplus) return math::max(a, 0) + math::log1p(math::exp(-fabsf(a)));
  if constexpr (formula == F::softsign) return a / (1 + fabsf(a));
  if constexpr (formula == F::swish) return a / (1 + math::exp(-a));
  if constexpr (formula == F::hard_sigmoid) return evaluate_unary<F::relu6>(a + 3) * (1.0F / 6);
  if constexpr (formula == F::hard_swish) return a * evaluate_unary<F::hard_sigmoid>(a);
  if constexpr (formula == F::mish) return a * math::tanh(evaluate_unary<F::softplus>(a));
  if constexpr (formula == F::gelu) return 0.5F * a * (1 + math::erf(0.70710678F * a));
  if constexpr (formula == F::fast_gelu)
    return 0.5F * a * (1 + math::tanh(0.79788456F * a * (1 + 0.044715F * a * a)));
  if constexpr (formula == F::sigmoid) return 1 / (1 + math::exp(-a));
  if constexpr (formula == F::tanh) return math::tanh(a);
  if constexpr (formula == F::erf) return math::erf(a);
  if constexpr (formula == F::erfc) return 1 - math::erf(a);
  if constexpr (formula == F::exp) return math::exp(a);
  if constexpr (formula == F::expm1) return math::expm1(a);
  if constexpr (formula == F::log) return math::log(a);
  if constexpr (formula == F::log1p) return math::log1p(a);
  if constexpr (formula == F::sin || formula == F::cos) {
    return math::sin_of_turns(a * static_cast<float>(M_1_PI / 2) + (formula == F::cos ? 0.25F : 0));
  }
  if constexpr (formula == F::sqrt) return sqrtf(a);
  if constexpr (formula == F::rsqrt) return 1 / sqrtf(a);
  if constexpr (formula == F::square) return a * a;
  if constexpr (formula == F::neg) return -a;
  if constexpr (formula == F::abs) return fabsf(a);
  if constexpr (formula == F::sign) return a == 0 ? 0 : copysignf(1, a);
  if constexpr (formula == F::floor) return floorf(a);
  if constexpr (formula == F::ceil) return ceilf(a);
  if constexpr (formula == F::round) return rintf(a);
  if constexpr (formula == F::reciprocal) return 1 / a;
  if constexpr (formula == F::confine) return math::min(math::max(fabsf(a), 0.0625F), 4);
  if constexpr (formula == F::is_nan) return fabsf(a) <= INFINITY ? 0.0F : 1.0F;
  if constexpr (formula == F::is_inf) return fabsf(a) == INFINITY ? 1.0F : 0.0F;
  if constexpr (formula == F::is_finite) return fabsf(a) < INFINITY ? 1.0F : 0.0F;
  if constexpr (formula == F::logical_not) return 1 - a;
}

template <Formula formula>
GP_HOST_DEVICE float evaluate_binary(float a, float b) {
  using F = Formula;
  if constexpr (formula == F::add) return a + b;
  if constexpr (formula == F::sub) return a - b;
  if constexpr (formula == F::mul) return a * b;
  if constexpr (formula == F::mul_no_nan) return b == 0 ? 0 : a * b;
  if constexpr (formula == F::div) return a / b;
  if constexpr (formula == F::div_no_nan) return b == 0 ? 0 : a / b;
  if constexpr (formula == F::pow) return math::pow(a, b);
  if constexpr (formula == F::maximum) return math::max(a, b);
  if constexpr (formula == F::minimum) return math::min(a, b);
  if constexpr (formula == F::squared_difference) return (a - b) * (a - b);
  if constexpr (formula == F::prelu) return math::max(a, 0) + b * math::min(a, 0);
  if constexpr (formula == F::bias_gelu) return evaluate_unary<F::gelu>(a + b);
  if constexpr (formula == F::bias_fast_gelu) return evaluate_unary<F::fast_gelu>(a + b);
  if constexpr (formula == F::gated_swish) return evaluate_unary<F::swish>(a) * b;
  if constexpr (formula == F::relu_grad) return b > 0 ? a : 0;
  if constexpr (formula == F::relu6_grad) return math::min(b, 6 - b) > 0 ? a : 0;
  if constexpr (formula == F::leaky_relu_grad) return a * (b > 0 ? 1 : kLeak);
  if constexpr (formula == F::elu_grad) return a * (math::min(b, 0) + 1);
  if constexpr (formula == F::selu_grad) {
    return a * (b < 0 ? b + kSeluScale * kSeluAlpha : kSeluScale);
  }
  if constexpr (formula == F::softplus_grad) return a / (1 + math::exp(-b));
  if constexpr (formula == F::softsign_grad) return a / ((1 + fabsf(b)) * (1 + fabsf(b)));
  if constexpr (formula == F::sigmoid_grad) return b * a * (1 - a);
  if constexpr (formula == F::tanh_grad) return b * (1 - a * a);
  if constexpr (formula == F::sqrt_grad) return 0.5F * b / a;
  if constexpr (formula == F::rsqrt_grad) return -0.5F * b * a * a * a;
  if constexpr (formula == F::reciprocal_grad) return -b * a * a;
  if constexpr (formula == F::greater) return a > b ? 1.0F : 0.0F;
  if constexpr (formula == F::greater_equal) return a >= b ? 1.0F : 0.0F;
  if constexpr (formula == F::less) return a < b ? 1.0F : 0.0F;
  if constexpr (formula == F::less_equal) return a <= b ? 1.0F : 0.0F;
  if constexpr (formula == F::equal) return a == b ? 1.0F : 0.0F;
  if constexpr (formula == F::not_equal) return a != b ? 1.0F : 0.0F;
  if constexpr (formula == F::logical_and) return a * b;
  if constexpr (formula == F::logical_or) return math::max(a, b);
}

// Signed arithmetic that cannot overflow on the inputs that replay makes.
template <Formula formula, class Integer>
GP_HOST_DEVICE Integer evaluate_integers(const Integer* x) {
  using F = Formula;
  const Integer a = x[0];
  [[maybe_unused]] const Integer b = x[arity(formula) > 1 ? 1 : 0];
  if constexpr (formula == F::square) return a * a;
  if constexpr (formula == F::neg) return -a;
  if constexpr (formula == F::abs) return a < 0 ? -a : a;
  if constexpr (formula == F::sign) return (a > 0 ? 1 : 0) - (a < 0 ? 1 : 0);
  if constexpr (formula == F::bitwise_not) return ~a;
  if constexpr (formula == F::add) return a + b;
  if constexpr (formula == F::sub) return a - b;
  if constexpr (formula == F::mul) return a * b;
  if constexpr (formula == F::div) return a / b;
  if constexpr (formula == F::mod) return a % b;
  if constexpr (formula == F::floor_div) return a / b - (a % b != 0 && (a ^ b) < 0 ? 1 : 0);
  if constexpr (formula == F::floor_mod) return a % b + (a % b != 0 && (a ^ b) < 0 ? b : 0);
  if constexpr (formula == F::bitwise_and) return a & b;
  if constexpr (formula == F::bitwise_or) return a | b;
  if constexpr (formula == F::bitwise_xor) return a ^ b;
  if constexpr (formula == F::left_shift) return a << b;
  if constexpr (formula == F::right_shift) return a >> b;
  if constexpr (formula == F::maximum) return a > b ? a : b;
  if constexpr (formula == F::minimum) return a < b ? a : b;
  if constexpr (formula == F::greater) return a > b ? 1 : 0;
  if constexpr (formula == F::greater_equal) return a >= b ? 1 : 0;
  if constexpr (formula == F::less) return a < b ? 1 : 0;
  if constexpr (formula == F::less_equal) return a <= b ? 1 : 0;
  if constexpr (formula == F::equal) return a == b ? 1 : 0;
  if constexpr (formula == F::not_equal) return a != b ? 1 : 0;
  if constexpr (formula == F::select) return a != 0 ? b : x[2];
  if constexpr (formula == F::clip) return a < b ? b : a > x[2] ? x[2] : a;
}

// A map computes one element of a result from one of each of its `kOperands` operands.
template <Formula formula>
struct FormulaMap {
  static constexpr int kOperands = arity(formula);

  GP_HOST_DEVICE static float of(const float* x) {
    if constexpr (kOperands == 1) return evaluate_unary<formula>(x[0]);
    if constexpr (kOperands == 2) return evaluate_binary<formula>(x[0], x[1]);
    if constexpr (formula == Formula::select) return x[0] != 0 ? x[1] : x[2];
    if constexpr (formula == Formula::clip) return math::max(math::min(x[0], x[2]), x[1]);
  }
};

}  // namespace graphplace::replay
