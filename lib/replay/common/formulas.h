#pragma once

#include <cmath>
#include <stdexcept>
#include <type_traits>

#include "replay/common/float_math.h"
#include "replay/common/host_device.h"
#include "replay/kernel.h"

// The element-wise formulas, as both back ends compute them.
namespace graphplace::replay {

inline constexpr Formula kLastFormula = Formula::rsqrt_grad;

// A formula of one operand ignores `b`.
template <Formula formula>
GP_HOST_DEVICE float evaluate(float a, [[maybe_unused]] float b) {
  if constexpr (formula == Formula::relu) return math::max(a, 0);
  if constexpr (formula == Formula::relu6) return math::min(math::max(a, 0), 6);
  if constexpr (formula == Formula::sigmoid) return 1 / (1 + math::exp(-a));
  if constexpr (formula == Formula::tanh) return math::tanh(a);
  if constexpr (formula == Formula::exp) return math::exp(a);
  if constexpr (formula == Formula::log) return math::log(a);
  if constexpr (formula == Formula::log1p) return math::log1p(a);
  if constexpr (formula == Formula::sqrt) return sqrtf(a);
  if constexpr (formula == Formula::rsqrt) return 1 / sqrtf(a);
  if constexpr (formula == Formula::square) return a * a;
  if constexpr (formula == Formula::neg) return -a;
  if constexpr (formula == Formula::abs) return fabsf(a);
  if constexpr (formula == Formula::reciprocal) return 1 / a;
  if constexpr (formula == Formula::add) return a + b;
  if constexpr (formula == Formula::sub) return a - b;
  if constexpr (formula == Formula::mul) return a * b;
  if constexpr (formula == Formula::div) return a / b;
  if constexpr (formula == Formula::div_no_nan) return b == 0 ? 0 : a / b;
  if constexpr (formula == Formula::maximum) return math::max(a, b);
  if constexpr (formula == Formula::minimum) return math::min(a, b);
  if constexpr (formula == Formula::squared_difference) return (a - b) * (a - b);
  if constexpr (formula == Formula::relu_grad) return b > 0 ? a : 0;
  if constexpr (formula == Formula::relu6_grad) return math::min(b, 6 - b) > 0 ? a : 0;
  if constexpr (formula == Formula::sigmoid_grad) return b * a * (1 - a);
  if constexpr (formula == Formula::tanh_grad) return b * (1 - a * a);
  if constexpr (formula == Formula::sqrt_grad) return 0.5F * b / a;
  if constexpr (formula == Formula::rsqrt_grad) return -0.5F * b * a * a * a;
}

// Returns `visitor(std::integral_constant<Formula, formula>())`, so that a loop is compiled for
// each formula and chosen once.
template <Formula candidate = Formula::relu, class Visitor>
auto with_formula(Formula formula, const Visitor& visitor) {
  if (formula == candidate) return visitor(std::integral_constant<Formula, candidate>());
  if constexpr (candidate == kLastFormula) {
    throw std::invalid_argument("unknown formula");
  } else {
    return with_formula<static_cast<Formula>(static_cast<int>(candidate) + 1)>(formula, visitor);
  }
}

}  // namespace graphplace::replay
