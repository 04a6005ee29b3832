// Kernels that compute each element on its own.

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "replay/common/conventions.h"
#include "replay/engine/reference.h"

namespace graphplace::replay {
namespace {

constexpr double kFormulaRoundings = 16;

Estimate rounded(double value, double times = 1) {
  return {value, times * kFormulaRoundings * kRounding * std::abs(value)};
}

Estimate sum_of(double first, double second) {
  Sum sum;
  sum.add(first);
  sum.add(second);
  return sum.within(kFormulaRoundings);
}

Estimate truth(bool holds) { return {holds ? 1.0 : 0.0}; }

Estimate formula_reference(Formula formula, double a, double b, double c) {
  switch (formula) {
    case Formula::relu:
      return {std::max(a, 0.0)};
    case Formula::relu6:
      return {std::clamp(a, 0.0, 6.0)};
    case Formula::leaky_relu:
      return rounded(a > 0 ? a : kLeak * a);
    case Formula::elu:
      return rounded(a > 0 ? a : std::expm1(a));
    case Formula::selu:
      return rounded(kSeluScale * (a > 0 ? a : kSeluAlpha * std::expm1(a)));
    case Formula::softplus:
      return rounded(std::log1p(std::exp(a)));
    case Formula::softsign:
      return rounded(a / (std::abs(a) + 1));
    case Formula::erf:
      return rounded(std::erf(a), 2);
    case Formula::erfc:
      return sum_of(1, -std::erf(a));
    case Formula::expm1:
      return rounded(std::expm1(a));
    case Formula::sigmoid:
      return rounded(1 / (1 + std::exp(-a)));
    case Formula::tanh:
      return rounded(std::tanh(a));
    case Formula::exp:
      return rounded(std::exp(a));
    case Formula::log:
      return rounded(std::log(a));
    case Formula::log1p:
      return rounded(std::log1p(a));
    case Formula::sqrt:
      return rounded(std::sqrt(a));
    case Formula::rsqrt:
      return rounded(std::pow(a, -0.5));
    case Formula::square:
      return rounded(a * a);
    case Formula::neg:
      return {-a};
    case Formula::abs:
      return {std::abs(a)};
    case Formula::sign:
      return {truth(a > 0).value - truth(a < 0).value};
    case Formula::floor:
      return {std::floor(a)};
    case Formula::ceil:
      return {std::ceil(a)};
    case Formula::is_finite:
      return truth(std::isfinite(a));
    case Formula::logical_not:
      return truth(a == 0);
    case Formula::reciprocal:
      return rounded(1 / a);
    case Formula::add:
      return rounded(a + b);
    case Formula::sub:
      return rounded(a - b);
    case Formula::pow:
      return rounded(std::pow(a, b), 4);
    case Formula::mul:
    case Formula::mul_no_nan:
      return rounded(a * b);
    case Formula::div:
      return rounded(a / b);
    case Formula::div_no_nan:
      return rounded(b != 0 ? a / b : 0);
    case Formula::maximum:
      return {std::max(a, b)};
    case Formula::minimum:
      return {std::min(a, b)};
    case Formula::squared_difference:
      return rounded(std::pow(a - b, 2));
    case Formula::relu_grad:
      return {b > 0 ? a : 0};
    case Formula::relu6_grad:
      return {b > 0 && b < 6 ? a : 0};
    case Formula::leaky_relu_grad:
      return rounded(b > 0 ? a : a * kLeak);
    case Formula::elu_grad:
      return b > 0 ? Estimate{a} : sum_of(a * b, a);
    case Formula::selu_grad:
      return b < 0 ? sum_of(a * b, a * kSeluScale * kSeluAlpha) : rounded(a * kSeluScale);
    case Formula::softplus_grad:
      return rounded(a * std::exp(b) / (std::exp(b) + 1));
    case Formula::softsign_grad:
      return rounded(a * std::pow(1 + std::abs(b), -2));
    case Formula::sigmoid_grad:
      return sum_of(b * a, -b * a * a);
    case Formula::tanh_grad:
      return sum_of(b, -b * a * a);
    case Formula::sqrt_grad:
      return rounded(b / (2 * a));
    case Formula::rsqrt_grad:
      return rounded(-b * std::pow(a, 3) / 2);
    case Formula::reciprocal_grad:
      return rounded(-b * std::pow(a, 2));
    case Formula::greater:
      return truth(a > b);
    case Formula::greater_equal:
      return truth(a >= b);
    case Formula::less:
      return truth(a < b);
    case Formula::less_equal:
      return truth(a <= b);
    case Formula::equal:
      return truth(a == b);
    case Formula::not_equal:
      return truth(a != b);
    case Formula::logical_and:
      return truth(a != 0 && b != 0);
    case Formula::logical_or:
      return truth(a != 0 || b != 0);
    case Formula::select:
      return {a != 0 ? b : c};
    case Formula::clip:
      return {std::clamp(a, b, c)};
  }
  throw std::invalid_argument("unknown formula");
}

double broadcast_at(const Tensor& tensor, Point point) {
  for (size_t axis = 0; axis < tensor.sizes().size(); ++axis) {
    if (tensor.sizes()[axis] == 1) point[axis] = 0;
  }
  return tensor[tensor.offset(point)];
}

// The variable and its slots after one update by `g`.
std::vector<double> updated(const Update& op, double g, const std::vector<double>& state) {
  const double rate = kLearningRate, beta1 = kMomentum, beta2 = kSquareDecay;
  const double variable = state[0];
  switch (op.optimizer) {
    case Optimizer::assign:
      return {g};
    case Optimizer::add:
      return {variable + g};
    case Optimizer::subtract:
      return {variable - g};
    case Optimizer::sgd:
      return {variable - rate * g};
    case Optimizer::momentum: {
      const double velocity = beta1 * state[1] + g;
      return {variable - rate * (op.nesterov ? g + beta1 * velocity : velocity), velocity};
    }
    case Optimizer::keras_momentum: {
      const double velocity = beta1 * state[1] - rate * g;
      return {variable + (op.nesterov ? beta1 * velocity - rate * g : velocity), velocity};
    }
    case Optimizer::adam: {
      const double m = beta1 * state[1] + (1 - beta1) * g;
      const double v = beta2 * state[2] + (1 - beta2) * g * g;
      const double correction =
          std::sqrt(1 - std::pow(beta2, kAdamStep)) / (1 - std::pow(beta1, kAdamStep));
      const double direction = op.nesterov ? beta1 * m + (1 - beta1) * g : m;
      return {variable - rate * correction * direction / (std::sqrt(v) + kOptimizerEpsilon), m, v};
    }
    case Optimizer::adagrad:
    case Optimizer::adagrad_v2: {
      const double squares = state[1] + g * g;
      const double epsilon = op.optimizer == Optimizer::adagrad_v2 ? kOptimizerEpsilon : 0;
      return {variable - rate * g / (std::sqrt(squares) + epsilon), squares};
    }
    case Optimizer::rms_prop:
    case Optimizer::centered_rms_prop: {
      const bool centred = op.optimizer == Optimizer::centered_rms_prop;
      const double square = beta2 * state[1] + (1 - beta2) * g * g;
      const double mean = centred ? beta2 * state[3] + (1 - beta2) * g : 0;
      const double velocity =
          beta1 * state[2] + rate * g / std::sqrt(square - mean * mean + kOptimizerEpsilon);
      return {variable - velocity, square, velocity, mean};
    }
  }
  throw std::invalid_argument("unknown optimizer");
}

}  // namespace

Expectations elementwise_reference(Formula formula, const Operands& operands) {
  Expectations expected;
  expected.add_sample(operands.back(), 1, [&](const Point& p) {
    const auto operand = [&](int i) {
      return i < arity(formula) ? broadcast_at(operands[i], p) : 0;
    };
    return formula_reference(formula, operand(0), operand(1), operand(2));
  });
  return expected;
}

Expectations cast_reference(const Operands& operands) {
  const Element to = operands[1].element();
  Expectations expected;
  expected.add_sample(operands[1], 1, [&](const Point& p) {
    const double value = operands[0].at(p[0]);
    if (to == Element::boolean) return truth(value != 0);
    if (is_floating(to)) return Estimate{value, kRounding * std::abs(value)};
    return Estimate{to == Element::float64 ? value : std::trunc(value)};
  });
  return expected;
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

Expectations random_reference(const Operands& operands) {
  const uint32_t fractions = 1U << mantissa_bits(operands[0].element());
  Expectations expected;
  expected.add_sample(operands[0], 1, [&](const Point& p) {
    const int64_t block = p[0] / 4;
    const auto words = philox_reference(
        {static_cast<uint32_t>(block), static_cast<uint32_t>(block >> 32)}, {kRandomKey});
    return Estimate{static_cast<double>(words[p[0] % 4] % fractions) / fractions};
  });
  return expected;
}

Expectations update_reference(const Update& op, const Operands& operands) {
  const Tensor& gradient = operands[0];
  // Each row of the variable that is named, with the row of the gradient for it.
  std::vector<std::pair<int64_t, int64_t>> named(op.indices);
  for (int64_t i = 0; i < op.indices; ++i) named[i] = {operands.back().index_at(i), i};
  std::ranges::sort(named);
  const int64_t terms = 1 + op.indices / op.rows;
  std::vector<Point> points = sample_points({op.rows, op.width}, terms);
  if (op.indices > 0 && op.indices < op.rows) {
    for (const Point& p : sample_points(gradient.sizes(), terms)) {
      points.push_back({operands.back().index_at(p[0]), p[1]});
    }
  }

  Expectations expected;
  for (const Point& p : points) {
    std::vector<double> state(1 + slot_count(op.optimizer));
    const size_t states = state.size();
    for (size_t i = 0; i < states && !op.from_zero; ++i) state[i] = operands[1 + i].at(p[0], p[1]);
    Sum changes;
    double count = 0;
    const auto apply = [&](int64_t row) {
      changes.add(gradient.at(row, p[1]));
      ++count;
      state = updated(op, gradient.at(row, p[1]), state);
    };
    if (op.indices == 0) apply(p[0]);
    auto use = std::lower_bound(named.begin(), named.end(), std::pair<int64_t, int64_t>(p[0], 0));
    for (; use != named.end() && use->first == p[0]; ++use) apply(use->second);
    // A row that is named again is stored in between, and in any order.
    const double stored = count > 1 ? storage_rounding(gradient.element()) : 0;
    for (size_t i = 0; i < states; ++i) {
      // Terms of about 1 may cancel in any of these.
      const double size = count > 0 ? 1 + std::abs(state[i]) + changes.magnitude : 0;
      expected.add(operands[1 + i], p,
                   {state[i], (kFormulaRoundings * kRounding + 2 * stored) * size});
    }
  }
  return expected;
}

}  // namespace graphplace::replay
