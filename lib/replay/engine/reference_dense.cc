// Matmuls, attention and layer norms.

#include <algorithm>

#include "replay/common/conventions.h"
#include "replay/engine/reference.h"

namespace graphplace::replay {
namespace {

double dequantized(const Quantization& form, const Operands& operands, int64_t row,
                   int64_t column) {
  const int64_t block = row / form.block, bit = row % form.block * form.bits,
                range = 1 << form.bits;
  const auto byte = static_cast<int64_t>(operands[1].at(column, block, bit / 8));
  const int64_t number = (byte >> bit % 8) % range - range / 2;
  return static_cast<double>(number) * operands[3].at(column, block);
}

// Each key's share of one query, and how far the logarithm of any may be off.
std::pair<std::vector<double>, double> shares_of_keys(const Attention& op, const Operands& operands,
                                                      const Point& row, bool rounds_to_tf32) {
  std::vector<double> shares(op.keys);
  double total = 0, error = 0;
  for (int64_t key = 0; key < op.keys; ++key) {
    Sum sum;
    for (int64_t i = 0; i < op.size; ++i) {
      sum.add(operands[0].at(row[0], row[1], i) *
              operands[1].at(row[0] / (op.heads / op.key_heads), key, i));
    }
    const Estimate score = sum.of_products(kSumRoundings, rounds_to_tf32)
                               .times(1 / std::sqrt(static_cast<double>(op.size)));
    // The scores may be stored in between.
    error = std::max(error, score.tolerance + storage_rounding(operands[0].element()) *
                                                  (1 + std::abs(score.value)));
    total += shares[key] = std::exp(score.value + (op.is_masked ? operands[4].at(row[1], key) : 0));
  }
  for (double& share : shares) share /= total;
  return {shares, error};
}

}  // namespace

Expectations matmul_reference(const Kernel& kernel, const Operands& operands, bool rounds_to_tf32) {
  const Matmul& op = kernel.matmul;
  const bool is_quantized = kernel.family == Family::quantized_matmul;
  Expectations expected = sampled(operands[2], op.k, [&](const Point& p) {
    const int64_t a = op.shares_a ? 0 : p[0], b = op.shares_b ? 0 : p[0];
    Sum sum;
    for (int64_t i = 0; i < op.k; ++i) {
      sum.add(operands[0].at(a, p[1], i) *
              (is_quantized ? dequantized(kernel.quantization, operands, i, p[2])
                            : operands[1].at(b, i, p[2])));
    }
    if (kernel.family == Family::integer_matmul) return Estimate{sum.value};
    Estimate estimate = sum.of_products(kSumRoundings, rounds_to_tf32);
    // The weights may be expanded into the result's element.
    if (is_quantized)
      estimate.tolerance += 4 * storage_rounding(kernel.element) * std::sqrt(sum.squares);
    return estimate;
  });
  // A library may split the sum, and add its parts in the result.
  expected.allow_narrow_partials(1);
  return expected;
}

Expectations attention_reference(const Attention& op, const Operands& operands,
                                 bool rounds_to_tf32) {
  Expectations expected;
  for (const Point& row :
       sample_points({op.heads, op.queries}, op.keys * (op.size + op.value_size))) {
    const auto [shares, error] = shares_of_keys(op, operands, row, rounds_to_tf32);
    for (int64_t i = 0; i < op.value_size; ++i) {
      Sum sum;
      for (int64_t key = 0; key < op.keys; ++key)
        sum.add(shares[key] * operands[2].at(row[0] / (op.heads / op.key_heads), key, i));
      // The scores' errors are independent, and also move their total.
      const double shifted = 2 * error * (std::sqrt(sum.squares) + std::abs(sum.value));
      expected.add(
          operands[3], {row[0], row[1], i},
          {sum.value, sum.of_products(2 * kSumRoundings, rounds_to_tf32).tolerance + shifted});
    }
  }
  return expected;
}

Expectations layer_norm_reference(const LayerNorm& op, const Operands& operands) {
  constexpr int64_t kStepsPerElement = 256, kStepsPerPoint = 256;
  const auto value_of = [&](const std::string& name, int64_t at) {
    const auto found = std::ranges::find(operands, name, &Tensor::name);
    return found == operands.end() ? 0 : (*found)[at];
  };
  const auto count = static_cast<double>(op.columns);
  const std::vector<Point> rows = sample_points({op.rows}, op.columns * kStepsPerElement);
  const std::vector<Point> columns = sample_points({op.columns}, std::ssize(rows) * kStepsPerPoint);
  Expectations expected;
  for (const Point& row : rows) {
    const auto input = [&](int64_t column) {
      const int64_t at = row[0] * op.columns + column;
      return Sum{operands[0][at], value_of("skip", at), value_of("bias", column)};
    };
    Sum total, squares;
    for (int64_t column = 0; column < op.columns; ++column) {
      const double value = input(column).value;
      total.add(op.centres ? value : 0);
      squares.add(value * value);
    }
    const Estimate mean = total.within_long(count).times(1 / count);
    const double variance = squares.value / count - mean.value * mean.value + kBatchNormEpsilon;
    const double spread = 3 * squares.within_long(count).tolerance / count / variance;
    for (const Point& column : columns) {
      const Sum x = input(column[0]);
      const double gain = operands[1].at(column[0]) / std::sqrt(variance);
      Estimate y = Sum{gain * x.value, -gain * mean.value, value_of("offset", column[0])}.within(
          kSumRoundings);
      y.tolerance += std::abs(gain) * (mean.tolerance + x.within(4).tolerance +
                                       std::abs(x.value - mean.value) * spread);
      expected.add(operands[2], {row[0], column[0]}, y);
      if (op.keeps_sum) expected.add(operands.back(), {row[0], column[0]}, x.within(4));
    }
  }
  return expected;
}

}  // namespace graphplace::replay
