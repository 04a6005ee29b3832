// Kernels that compute each element on its own.

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <stdexcept>

#include "replay/common/conventions.h"
#include "replay/engine/reference.h"

namespace graphplace::replay {
namespace {

Estimate rounded(double value, double times = 1) {
  return {value, times * kFormulaRoundings * kRounding * std::abs(value)};
}

Estimate sum_of(double first, double second) {
  return Sum{first, second}.within(kFormulaRoundings);
}

Estimate truth(bool holds) { return {holds ? 1.0 : 0.0}; }

Estimate exact(double value) { return {value}; }

auto exact_gelu(double x) { return sum_of(x / 2, x / 2 * std::erf(x / std::numbers::sqrt2)); }

auto tanh_gelu(double x) {
  return sum_of(x / 2,
                x / 2 * std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

const std::map<Formula, Estimate (*)(double)> kUnaryFormulas = {
    {Formula::relu, [](double a) { return exact(std::max(a, 0.0)); }},
    {Formula::relu6, [](double a) { return exact(std::clamp(a, 0.0, 6.0)); }},
    {Formula::leaky_relu, [](double a) { return rounded(a > 0 ? a : kLeak * a); }},
    {Formula::elu, [](double a) { return rounded(a > 0 ? a : std::expm1(a)); }},
    {Formula::selu,
     [](double a) { return rounded(kSeluScale * (a > 0 ? a : kSeluAlpha * std::expm1(a))); }},
    {Formula::softplus, [](double a) { return rounded(std::log1p(std::exp(a))); }},
    {Formula::softsign, [](double a) { return rounded(a / (std::abs(a) + 1)); }},
    {Formula::erf, [](double a) { return rounded(std::erf(a), 2); }},
    {Formula::erfc, [](double a) { return sum_of(1, -std::erf(a)); }},
    {Formula::expm1, [](double a) { return rounded(std::expm1(a)); }},
    {Formula::swish, [](double a) { return rounded(a / (1 + std::exp(-a))); }},
    {Formula::hard_sigmoid,
     [](double a) {
       return Estimate{std::clamp(a / 6 + 0.5, 0.0, 1.0), rounded(1).tolerance};
     }},
    {Formula::hard_swish,
     [](double a) {
       return Estimate{a * std::clamp(a / 6 + 0.5, 0.0, 1.0), rounded(a).tolerance};
     }},
    {Formula::mish, [](double a) { return rounded(a * std::tanh(std::log1p(std::exp(a))), 2); }},
    {Formula::sin,
     [](double a) {
       return Estimate{std::sin(a), sum_of(1, a).tolerance};
     }},
    {Formula::cos,
     [](double a) {
       return Estimate{std::cos(a), sum_of(1, a).tolerance};
     }},
    {Formula::round, [](double a) { return exact(a - std::remainder(a, 1)); }},
    {Formula::confine, [](double a) { return exact(std::clamp(std::abs(a), 0.0625, 4.0)); }},
    {Formula::is_nan, [](double a) { return truth(std::isnan(a)); }},
    {Formula::is_inf, [](double a) { return truth(std::isinf(a)); }},
    {Formula::gelu, exact_gelu},
    {Formula::fast_gelu, tanh_gelu},
    {Formula::sigmoid, [](double a) { return rounded(1 / (1 + std::exp(-a))); }},
    {Formula::tanh, [](double a) { return rounded(std::tanh(a)); }},
    {Formula::exp, [](double a) { return rounded(std::exp(a)); }},
    {Formula::log, [](double a) { return rounded(std::log(a)); }},
    {Formula::log1p, [](double a) { return rounded(std::log1p(a)); }},
    {Formula::sqrt, [](double a) { return rounded(std::sqrt(a)); }},
    {Formula::rsqrt, [](double a) { return rounded(std::pow(a, -0.5)); }},
    {Formula::square, [](double a) { return rounded(a * a); }},
    {Formula::neg, [](double a) { return exact(-a); }},
    {Formula::abs, [](double a) { return exact(std::abs(a)); }},
    {Formula::sign, [](double a) { return exact(truth(a > 0).value - truth(a < 0).value); }},
    {Formula::floor, [](double a) { return exact(std::floor(a)); }},
    {Formula::ceil, [](double a) { return exact(std::ceil(a)); }},
    {Formula::is_finite, [](double a) { return truth(std::isfinite(a)); }},
    {Formula::logical_not, [](double a) { return truth(a == 0); }},
    {Formula::reciprocal, [](double a) { return rounded(1 / a); }},
};

const std::map<Formula, Estimate (*)(double, double)> kBinaryFormulas = {
    {Formula::add, [](double a, double b) { return rounded(a + b); }},
    {Formula::sub, [](double a, double b) { return rounded(a - b); }},
    {Formula::pow, [](double a, double b) { return rounded(std::pow(a, b), 4); }},
    {Formula::mul, [](double a, double b) { return rounded(a * b); }},
    {Formula::mul_no_nan, [](double a, double b) { return rounded(a * b); }},
    {Formula::div, [](double a, double b) { return rounded(a / b); }},
    {Formula::div_no_nan, [](double a, double b) { return rounded(b != 0 ? a / b : 0); }},
    {Formula::maximum, [](double a, double b) { return exact(std::max(a, b)); }},
    {Formula::minimum, [](double a, double b) { return exact(std::min(a, b)); }},
    {Formula::prelu, [](double a, double b) { return rounded(a > 0 ? a : a * b); }},
    {Formula::bias_gelu, [](double a, double b) { return exact_gelu(a + b); }},
    {Formula::bias_fast_gelu, [](double a, double b) { return tanh_gelu(a + b); }},
    {Formula::gated_swish, [](double a, double b) { return rounded(b * a / (1 + std::exp(-a))); }},
    {Formula::squared_difference, [](double a, double b) { return rounded(std::pow(a - b, 2)); }},
    {Formula::relu_grad, [](double a, double b) { return exact(b > 0 ? a : 0); }},
    {Formula::relu6_grad, [](double a, double b) { return exact(b > 0 && b < 6 ? a : 0); }},
    {Formula::leaky_relu_grad, [](double a, double b) { return rounded(b > 0 ? a : a * kLeak); }},
    {Formula::elu_grad, [](double a, double b) { return b > 0 ? exact(a) : sum_of(a * b, a); }},
    {Formula::selu_grad,
     [](double a, double b) {
       return b < 0 ? sum_of(a * b, a * kSeluScale * kSeluAlpha) : rounded(a * kSeluScale);
     }},
    {Formula::softplus_grad,
     [](double a, double b) { return rounded(a * std::exp(b) / (std::exp(b) + 1)); }},
    {Formula::softsign_grad,
     [](double a, double b) { return rounded(a * std::pow(1 + std::abs(b), -2)); }},
    {Formula::sigmoid_grad, [](double a, double b) { return sum_of(b * a, -b * a * a); }},
    {Formula::tanh_grad, [](double a, double b) { return sum_of(b, -b * a * a); }},
    {Formula::sqrt_grad, [](double a, double b) { return rounded(b / (2 * a)); }},
    {Formula::rsqrt_grad, [](double a, double b) { return rounded(-b * std::pow(a, 3) / 2); }},
    {Formula::reciprocal_grad, [](double a, double b) { return rounded(-b * std::pow(a, 2)); }},
    {Formula::greater, [](double a, double b) { return truth(a > b); }},
    {Formula::greater_equal, [](double a, double b) { return truth(a >= b); }},
    {Formula::less, [](double a, double b) { return truth(a < b); }},
    {Formula::less_equal, [](double a, double b) { return truth(a <= b); }},
    {Formula::equal, [](double a, double b) { return truth(a == b); }},
    {Formula::not_equal, [](double a, double b) { return truth(a != b); }},
    {Formula::logical_and, [](double a, double b) { return truth(a != 0 && b != 0); }},
    {Formula::logical_or, [](double a, double b) { return truth(a != 0 || b != 0); }},
};

// Every operand and result is below 2^31, so a double holds it.
const std::map<Formula, double (*)(double, double)> kIntegerFormulas = {
    {Formula::div, [](double a, double b) { return std::trunc(a / b); }},
    {Formula::mod, [](double a, double b) { return std::fmod(a, b); }},
    {Formula::floor_div, [](double a, double b) { return std::floor(a / b); }},
    {Formula::floor_mod, [](double a, double b) { return a - b * std::floor(a / b); }},
    {Formula::bitwise_not, [](double a, double) { return -1 - a; }},
    {Formula::bitwise_and,
     [](double a, double b) -> double { return static_cast<int>(a) & static_cast<int>(b); }},
    {Formula::bitwise_or,
     [](double a, double b) -> double { return static_cast<int>(a) | static_cast<int>(b); }},
    {Formula::bitwise_xor,
     [](double a, double b) -> double { return static_cast<int>(a) ^ static_cast<int>(b); }},
    {Formula::left_shift, [](double a, double b) { return a * std::exp2(b); }},
    {Formula::right_shift, [](double a, double b) { return std::floor(a / std::exp2(b)); }},
};

// A table by formula, as a fusion's reduction looks one up for each term.
template <class Function>
std::vector<Function> by_number(const std::map<Formula, Function>& formulas) {
  std::vector<Function> table(static_cast<size_t>(kLastFormula) + 1);
  for (const auto& [formula, function] : formulas) table[static_cast<size_t>(formula)] = function;
  return table;
}

Estimate of_values(Formula formula, const std::array<double, 3>& x) {
  static const auto kUnary = by_number(kUnaryFormulas);
  static const auto kBinary = by_number(kBinaryFormulas);
  if (formula == Formula::select) return exact(x[0] != 0 ? x[1] : x[2]);
  if (formula == Formula::clip) return exact(std::max(std::min(x[0], x[2]), x[1]));
  const auto number = static_cast<size_t>(formula);
  if (kUnary.at(number) != nullptr) return kUnary[number](x[0]);
  if (kBinary.at(number) != nullptr) return kBinary[number](x[0], x[1]);
  throw std::invalid_argument("unknown formula");
}

// By Newton's method, from the share of the distribution that lies nearer to 0.
double normal_within(double share) {
  double z = 0;
  for (int turn = 0; turn < 12; ++turn)
    z -= (std::erf(z / std::numbers::sqrt2) - share) * std::sqrt(std::numbers::pi / 2) *
         std::exp(z * z / 2);
  return z;
}

double broadcast_at(const Tensor& tensor, Point point) {
  for (size_t axis = 0; axis < tensor.sizes().size(); ++axis) {
    if (tensor.sizes()[axis] == 1) point[axis] = 0;
  }
  return tensor[tensor.offset(point)];
}

}  // namespace

Estimate formula_reference(Formula formula, const std::array<Estimate, 3>& operands) {
  // A float32's exponential stops short of where a double's does.
  constexpr double kNearlyNothing = 1e-30;
  const std::array values = {operands[0].value, operands[1].value, operands[2].value};
  Estimate result = of_values(formula, values);
  if (result.tolerance > 0) result.tolerance += kNearlyNothing;
  if (compares(formula)) {
    const double doubt = operands[0].tolerance + operands[1].tolerance;
    return {result.value, doubt > 0 && std::abs(values[0] - values[1]) <= doubt ? 1.0 : 0.0};
  }
  for (int i = 0; i < arity(formula); ++i) {
    // A mask that is in doubt may be either.
    if (is_logical(formula) && operands[i].tolerance > 0) return {result.value, 1};
    double most = 0;
    for (const double way : {-1, 1}) {
      if (operands[i].tolerance == 0) break;
      std::array moved = values;
      moved[i] += way * operands[i].tolerance;
      const Estimate other = of_values(formula, moved);
      // An error that leaves the domain leaves no bound.
      const double change = std::abs(other.value - result.value);
      most = std::isfinite(change)
                 ? std::max(most, change + (result.tolerance == 0 ? other.tolerance : 0))
                 : INFINITY;
    }
    // The errors also add to each other a little.
    result.tolerance += 1.001 * most;
  }
  return result;
}

Expectations elementwise_reference(Formula formula, const Operands& operands) {
  const bool takes_integers = is_integer(operands[arity(formula) - 1].element());
  return sampled(operands.back(), 1, [&](const Point& p) {
    std::array<double, 3> x{};
    for (int i = 0; i < arity(formula); ++i) x[i] = broadcast_at(operands[i], p);
    if (!takes_integers) return of_values(formula, x);
    return exact(kIntegerFormulas.contains(formula) ? kIntegerFormulas.at(formula)(x[0], x[1])
                                                    : of_values(formula, x).value);
  });
}

Expectations cast_reference(const Operands& operands) {
  const Element to = operands[1].element();
  return sampled(operands[1], 1, [&](const Point& p) {
    const double value = operands[0].at(p[0]);
    if (to == Element::boolean) return truth(value != 0);
    if (is_floating(to)) return Estimate{value, kRounding * std::abs(value)};
    return Estimate{to == Element::float64 ? value : std::trunc(value)};
  });
}

std::array<uint32_t, 4> philox_reference(std::array<uint32_t, 4> counter,
                                         std::array<uint32_t, 2> key) {
  constexpr std::array<uint64_t, 2> kMultipliers = {3528531795, 3449720151};
  constexpr std::array<uint32_t, 2> kKeySteps = {2654435769, 3144134277};
  for (int round = 0; round < 10; ++round) {
    const std::array<uint32_t, 4> before = counter;
    for (int half = 0; half < 2; ++half) {
      const uint64_t product = kMultipliers[1 - half] * before[2 - 2 * half];
      counter[2 * half] = static_cast<uint32_t>(product >> 32) ^ key[half] ^ before[2 * half + 1];
      counter[2 * half + 1] = static_cast<uint32_t>(product);
      key[half] += kKeySteps[half];
    }
  }
  return counter;
}

Expectations random_reference(Random::Kind kind, const Operands& operands) {
  const uint32_t fractions =
      1U << (kind == Random::Kind::uniform ? mantissa_bits(operands[0].element()) : 23);
  return sampled(operands[0], 1, [&](const Point& p) {
    const int64_t block = p[0] / 4;
    const auto words = philox_reference(
        {static_cast<uint32_t>(block), static_cast<uint32_t>(block >> 32)}, {kRandomKey});
    const auto uniform = [&](int64_t i) {
      return static_cast<double>(words[i % 4] % fractions) / fractions;
    };
    if (kind == Random::Kind::integer) return exact(words[p[0] % 4] % kRandomIntegers);
    if (kind == Random::Kind::uniform) return exact(uniform(p[0]));
    if (kind == Random::Kind::truncated_normal) {
      constexpr double kFitted = 1e-5;
      return Estimate{normal_within((2 * uniform(p[0]) - 1) * std::erf(std::numbers::sqrt2)),
                      kFitted};
    }
    const double radius = std::sqrt(-2 * std::log(std::max(uniform(p[0] & ~1), kRounding)));
    const double angle = 2 * std::numbers::pi * uniform(p[0] | 1);
    return Estimate{radius * (p[0] % 2 == 0 ? std::sin(angle) : std::cos(angle)),
                    rounded(radius, 2).tolerance};
  });
}

}  // namespace graphplace::replay
