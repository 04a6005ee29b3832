// Optimizers and scatters.

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "replay/common/conventions.h"
#include "replay/engine/reference.h"

namespace graphplace::replay {
namespace {

double sign_of(double value) { return value > 0 ? 1 : value < 0 ? -1 : 0; }

double soft_threshold(double value, double amount) {
  return value - std::clamp(value, -amount, amount);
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
    case Optimizer::multiply:
      return {variable * g};
    case Optimizer::divide:
      return {variable / g};
    case Optimizer::minimum:
      return {std::min(variable, g)};
    case Optimizer::maximum:
      return {std::max(variable, g)};
    case Optimizer::sgd:
      return {variable - rate * g};
    case Optimizer::proximal_sgd:
      return {soft_threshold(variable - rate * g, rate * kL1) / (1 + rate * kL2)};
    case Optimizer::proximal_adagrad: {
      const double squares = state[1] + g * g, own = rate / std::sqrt(squares);
      return {soft_threshold(variable - own * g, own * kL1) / (1 + own * kL2), squares};
    }
    case Optimizer::add_sign:
    case Optimizer::power_sign: {
      const double m = beta1 * state[1] + (1 - beta1) * g,
                   both = kSignDecay * sign_of(g) * sign_of(m);
      return {
          variable - rate * g * (op.optimizer == Optimizer::add_sign ? 1 + both : std::exp(both)),
          m};
    }
    case Optimizer::adagrad_da: {
      const double total = state[1] + g, squares = state[2] + g * g;
      return {-rate * soft_threshold(total, kL1 * kAdamStep) /
                  (kL2 * kAdamStep * rate + std::sqrt(squares)),
              total, squares};
    }
    case Optimizer::adadelta: {
      const double squares = beta2 * state[1] + (1 - beta2) * g * g;
      const double change =
          std::sqrt(state[2] + kOptimizerEpsilon) / std::sqrt(squares + kOptimizerEpsilon) * g;
      return {variable - rate * change, squares, beta2 * state[2] + (1 - beta2) * change * change};
    }
    case Optimizer::ftrl: {
      const double squares = state[1] + g * g;
      const double linear =
          state[2] + g - (std::sqrt(squares) - std::sqrt(state[1])) / rate * variable;
      return {-soft_threshold(linear, kL1) / (std::sqrt(squares) / rate + 2 * kL2), squares,
              linear};
    }
    case Optimizer::adamax: {
      const double m = beta1 * state[1] + (1 - beta1) * g,
                   v = std::max(beta2 * state[2], std::abs(g));
      return {variable - rate / (1 - std::pow(beta1, kAdamStep)) * m / (v + kOptimizerEpsilon), m,
              v};
    }
    case Optimizer::momentum: {
      const double velocity = beta1 * state[1] + g;
      return {variable - rate * (op.nesterov ? g + beta1 * velocity : velocity), velocity};
    }
    case Optimizer::keras_momentum: {
      const double velocity = beta1 * state[1] - rate * g;
      return {variable + (op.nesterov ? beta1 * velocity - rate * g : velocity), velocity};
    }
    case Optimizer::adam:
    case Optimizer::amsgrad: {
      const double m = beta1 * state[1] + (1 - beta1) * g;
      const double v = beta2 * state[2] + (1 - beta2) * g * g;
      const double correction =
          std::sqrt(1 - std::pow(beta2, kAdamStep)) / (1 - std::pow(beta1, kAdamStep));
      const double direction = op.nesterov ? beta1 * m + (1 - beta1) * g : m;
      const double most = op.optimizer == Optimizer::amsgrad ? std::max(state[3], v) : v;
      return {variable - rate * correction * direction / (std::sqrt(most) + kOptimizerEpsilon), m,
              v, most};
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
    for (size_t i = 0; i < states && !op.from_zero; ++i)
      state[i] = operands[op.from_copy ? 2 : 1 + i].at(p[0], p[1]);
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
