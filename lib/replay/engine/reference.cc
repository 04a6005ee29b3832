#include "replay/engine/reference.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "replay/common/conventions.h"

namespace graphplace::replay {
namespace {

// Terms of random sign keep the partial sums small, so this holds for sums of any length.
constexpr double kSumRoundings = 32;
constexpr double kFormulaRoundings = 16;

Expectations matmul_reference(const Matmul& op, const Operands& operands) {
  Expectations expected;
  expected.add_sample(operands[2], op.k, [&](const Point& p) {
    Sum sum;
    for (int64_t i = 0; i < op.k; ++i) {
      sum.add(operands[0].at(p[0], p[1], i) * operands[1].at(p[0], i, p[2]));
    }
    return sum.within(kSumRoundings);
  });
  return expected;
}

Expectations gather_reference(const Operands& operands) {
  Expectations expected;
  expected.add_sample(operands[2], 1, [&](const Point& p) {
    return Estimate{operands[0].at(p[0], static_cast<int64_t>(operands[1].at(p[1])), p[2])};
  });
  return expected;
}

Expectations top_k_reference(const TopK& op, const Operands& operands) {
  const Tensor& x = operands[0];
  const std::vector<Point> places = sample_points({op.k}, op.rows);
  std::vector<int32_t> columns(op.columns);
  Expectations expected;
  for (const Point& sampled : sample_points({op.rows}, op.columns)) {
    const int64_t row = sampled[0];
    std::iota(columns.begin(), columns.end(), 0);
    std::partial_sort(columns.begin(), columns.begin() + op.k, columns.end(), [&](int i, int j) {
      return x.at(row, i) != x.at(row, j) ? x.at(row, i) > x.at(row, j) : i < j;
    });
    for (const Point& place : places) {
      const int32_t column = columns[place[0]];
      expected.add(operands[1], {row, place[0]}, {x.at(row, column)});
      expected.add(operands[2], {row, place[0]}, {static_cast<double>(column)});
    }
  }
  return expected;
}

Expectations add_n_reference(const AddN& op, const Operands& operands) {
  Expectations expected;
  expected.add_sample(operands.back(), op.inputs, [&](const Point& p) {
    Sum sum;
    for (int64_t input = 0; input < op.inputs; ++input) sum.add(operands[input].at(p[0]));
    return sum.within(kSumRoundings);
  });
  return expected;
}

Estimate rounded(double value) { return {value, kFormulaRoundings * kRounding * std::abs(value)}; }

Estimate sum_of(double first, double second) {
  Sum sum;
  sum.add(first);
  sum.add(second);
  return sum.within(kFormulaRoundings);
}

Estimate formula_reference(Formula formula, double a, double b) {
  switch (formula) {
    case Formula::relu:
      return {std::max(a, 0.0)};
    case Formula::relu6:
      return {std::clamp(a, 0.0, 6.0)};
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
    case Formula::reciprocal:
      return rounded(1 / a);
    case Formula::add:
      return rounded(a + b);
    case Formula::sub:
      return rounded(a - b);
    case Formula::mul:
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
    case Formula::sigmoid_grad:
      return sum_of(b * a, -b * a * a);
    case Formula::tanh_grad:
      return sum_of(b, -b * a * a);
    case Formula::sqrt_grad:
      return rounded(b / (2 * a));
    case Formula::rsqrt_grad:
      return rounded(-b * std::pow(a, 3) / 2);
  }
  throw std::invalid_argument("unknown formula");
}

double broadcast_at(const Tensor& tensor, Point point) {
  for (size_t axis = 0; axis < tensor.sizes().size(); ++axis) {
    if (tensor.sizes()[axis] == 1) point[axis] = 0;
  }
  return tensor[tensor.offset(point)];
}

Expectations elementwise_reference(Formula formula, const Operands& operands) {
  Expectations expected;
  expected.add_sample(operands.back(), 1, [&](const Point& p) {
    return formula_reference(formula, broadcast_at(operands[0], p),
                             is_binary(formula) ? broadcast_at(operands[1], p) : 0);
  });
  return expected;
}

// The new variable and slots of element `i`.
std::vector<double> updated_state(const Update& op, const Operands& operands, int64_t i) {
  const double rate = kLearningRate;
  const double beta1 = kMomentum;
  const double beta2 = kSquareDecay;
  const double g = operands[0].at(i);
  const double variable = operands[1].at(i);
  const auto slot = [&](int index) { return operands[2 + index].at(i); };
  switch (op.optimizer) {
    case Optimizer::sgd:
      return {variable - rate * g};
    case Optimizer::momentum: {
      const double velocity = beta1 * slot(0) + g;
      return {variable - rate * (op.nesterov ? g + beta1 * velocity : velocity), velocity};
    }
    case Optimizer::adam: {
      const double m = beta1 * slot(0) + (1 - beta1) * g;
      const double v = beta2 * slot(1) + (1 - beta2) * g * g;
      const double correction =
          std::sqrt(1 - std::pow(beta2, kAdamStep)) / (1 - std::pow(beta1, kAdamStep));
      const double direction = op.nesterov ? beta1 * m + (1 - beta1) * g : m;
      return {variable - rate * correction * direction / (std::sqrt(v) + kOptimizerEpsilon), m, v};
    }
    case Optimizer::adagrad: {
      const double squares = slot(0) + g * g;
      return {variable - rate * g / std::sqrt(squares), squares};
    }
    case Optimizer::rms_prop: {
      const double square = beta2 * slot(0) + (1 - beta2) * g * g;
      const double velocity = beta1 * slot(1) + rate * g / std::sqrt(square + kOptimizerEpsilon);
      return {variable - velocity, square, velocity};
    }
  }
  throw std::invalid_argument("unknown optimizer");
}

Expectations update_reference(const Update& op, const Operands& operands) {
  Expectations expected;
  for (const Point& p : sample_points({op.elements}, 1)) {
    const std::vector<double> state = updated_state(op, operands, p[0]);
    for (size_t i = 0; i < state.size(); ++i) {
      // Terms of about 1 may cancel in any of these.
      const Sum sum = {state[i], 1 + std::abs(state[i])};
      expected.add(operands[1 + i], p, sum.within(kFormulaRoundings));
    }
  }
  return expected;
}

}  // namespace

Expectations reference(const Kernel& kernel, const Operands& operands) {
  switch (kernel.family) {
    case Family::matmul:
      return matmul_reference(kernel.matmul, operands);
    case Family::conv_forward:
    case Family::conv_backward_data:
    case Family::conv_backward_filter:
      return conv_reference(kernel.family, kernel.image, operands);
    case Family::batch_norm_forward:
    case Family::batch_norm_backward:
      return batch_norm_reference(kernel.family, kernel.image, operands);
    case Family::pool_forward:
    case Family::pool_backward:
      return pool_reference(kernel.family, kernel.image, operands);
    case Family::gather:
      return gather_reference(operands);
    case Family::top_k:
      return top_k_reference(kernel.top_k, operands);
    case Family::add_n:
      return add_n_reference(kernel.add_n, operands);
    case Family::elementwise:
      return elementwise_reference(kernel.elementwise.formula, operands);
    case Family::update:
      return update_reference(kernel.update, operands);
  }
  throw std::invalid_argument("unknown kernel family");
}

}  // namespace graphplace::replay
