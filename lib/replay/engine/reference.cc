// The choice of a reference, and those of kernels that add up.

#include "replay/engine/reference.h"

#include <algorithm>
#include <stdexcept>

#include "replay/common/conventions.h"

namespace graphplace::replay {
namespace {

Expectations add_n_reference(const AddN& op, const Operands& operands) {
  return sampled(operands.back(), op.inputs, [&](const Point& p) {
    Sum sum;
    for (int64_t input = 0; input < op.inputs; ++input) sum.add(operands[input].at(p[0]));
    return sum.within(kSumRoundings);
  });
}

Expectations reduce_reference(const Reduce& op, const Operands& operands) {
  using Kind = Reduce::Kind;
  const auto count = static_cast<double>(op.layers * op.rows * op.inner);
  return sampled(operands[1], op.layers * op.rows * op.inner, [&](const Point& p) {
    Sum sum;
    double least = INFINITY, most = -INFINITY;
    for (int64_t row = 0; row < op.layers * op.rows; ++row) {
      const int64_t start = operands[0].offset({row / op.rows, p[0], row % op.rows, p[1]});
      for (int64_t i = 0; i < op.inner; ++i) {
        const double value = operands[0][start + i];
        sum.add(op.kind == Kind::l2_loss ? value * value / 2 : value);
        least = std::min(least, value);
        most = std::max(most, value);
      }
    }
    if (op.kind == Kind::maximum) return Estimate{most};
    if (op.kind == Kind::minimum) return Estimate{least};
    if (is_integer(operands[0].element())) return Estimate{sum.value};
    if (op.kind == Kind::l2_loss) return sum.within_long(count);
    return sum.within(kSumRoundings).times(op.kind == Kind::mean ? 1 / count : 1);
  });
}

Expectations segment_sum_reference(const SegmentSum& op, const Operands& operands) {
  const auto* ids = static_cast<const int32_t*>(operands[1].data());
  return sampled(operands[2], 1 + op.terms / op.segments, [&](const Point& p) {
    const auto [first, last] = std::equal_range(ids, ids + op.terms, p[0]);
    Sum sum;
    for (int64_t term = first - ids; term < last - ids; ++term) {
      sum.add(operands[0].at(op.picks ? operands[3].index_at(term) : term, p[1]));
    }
    const double power = op.divisor == SegmentSum::Divisor::one     ? 0
                         : op.divisor == SegmentSum::Divisor::count ? -1
                                                                    : -0.5;
    // A row that is picked again and again does not cancel, and rounds the same way each time.
    const auto count = static_cast<double>(std::max<int64_t>(last - first, 1));
    return sum.within(kSumRoundings + (op.picks ? count : 0)).times(std::pow(count, power));
  });
}

void expect_softmax_row(const Softmax& op, const Operands& operands, int64_t row,
                        const std::vector<Point>& columns, Expectations& expected) {
  using Kind = Softmax::Kind;
  const auto logit = [&](int64_t column) {
    return operands[0].at(row, column) +
           (op.bias_rows > 0 ? operands[2].at(row % op.bias_rows, column) : 0);
  };
  const auto label = [&](int64_t column) -> double {
    if (op.kind == Kind::cross_entropy) return operands[2].at(row, column);
    return has_labels(op.kind) && operands[2].index_at(row) == column ? 1 : 0;
  };
  Sum grown;
  for (int64_t column = 0; column < op.columns; ++column) {
    grown.add(std::exp(logit(column)));
  }
  // Of the total relative to its size, and so of its logarithm. The logits lose a little too.
  const auto count = static_cast<double>(op.columns);
  const double error = 2 * grown.within_long(count).tolerance / grown.value;
  const double log_total = std::log(grown.value);

  std::vector<int64_t> checked;
  checked.reserve(columns.size() + 1);
  for (const Point& column : columns) checked.push_back(column[0]);
  if (op.kind == Kind::sparse_cross_entropy) checked.push_back(operands[2].index_at(row));
  for (const int64_t column : checked) {
    const double log_share = logit(column) - log_total, share = std::exp(log_share);
    expected.add(operands[1], {row, column},
                 op.kind == Kind::log ? Estimate{log_share, error}
                                      : Estimate{share - label(column),
                                                 error * share + 4 * kRounding * label(column)});
  }
  if (!has_labels(op.kind)) return;
  Sum loss, labels;
  for (int64_t column = 0; column < op.columns; ++column) {
    loss.add(label(column) * (log_total - logit(column)));
    labels.add(label(column));
  }
  expected.add(operands[3], {row},
               {loss.value, loss.within_long(count).tolerance + error * labels.value});
}

Expectations softmax_reference(const Softmax& op, const Operands& operands) {
  constexpr int64_t kStepsPerExp = 8, kStepsPerPoint = 256;
  const std::vector<Point> rows = sample_points({op.rows}, op.columns * kStepsPerExp);
  const std::vector<Point> columns =
      sample_points({op.columns}, static_cast<int64_t>(rows.size()) * kStepsPerPoint);
  Expectations expected;
  for (const Point& row : rows) expect_softmax_row(op, operands, row[0], columns, expected);
  return expected;
}

// Of a matmul or a convolution, whose result is operand 2. A channel lasts for `run` elements.
Expectations with_epilogue(Expectations expected, const Epilogue& epilogue,
                           const Operands& operands, int64_t run = 1) {
  if (epilogue == Epilogue()) return expected;
  expected.transform([&](int64_t offset, Estimate result) {
    const Tensor& bias = operands.back();
    const Sum sum = {result.value, epilogue.adds_bias ? bias[offset / run % bias.elements()] : 0,
                     epilogue.adds_side_input ? operands[2][offset] : 0};
    // A library may store the sum before its activation.
    const double narrowed = storage_rounding(operands[2].element()) * sum.magnitude;
    result = {sum.value, result.tolerance + sum.within(kSumRoundings).tolerance + narrowed};
    return epilogue.activates ? formula_reference(epilogue.activation, {result}) : result;
  });
  return expected;
}

}  // namespace

int64_t reference_bytes(const Kernel& kernel) {
  // It sorts the columns of a row, or pairs of indices.
  if (kernel.family == Family::top_k) return kernel.top_k.columns * 4;
  return kernel.family == Family::update ? kernel.update.indices * 16 : 0;
}

Expectations reference(const Task& task, const Operands& operands, bool rounds_to_tf32) {
  const Kernel& kernel = task.kernel;
  const Image& image = kernel.image;
  switch (kernel.family) {
    case Family::matmul:
    case Family::integer_matmul:
    case Family::quantized_matmul:
      return with_epilogue(matmul_reference(kernel, operands, rounds_to_tf32), kernel.epilogue,
                           operands);
    case Family::conv_forward:
    case Family::conv_backward_data:
    case Family::conv_backward_filter:
      return with_epilogue(
          conv_reference(kernel.family, image, operands, rounds_to_tf32), kernel.epilogue, operands,
          image.channels_first ? image.depth.output * image.height.output * image.width.output : 1);
    case Family::batch_norm_forward:
    case Family::batch_norm_backward:
      return batch_norm_reference(kernel, operands);
    case Family::pool_forward:
    case Family::pool_backward:
      return pool_reference(kernel.family, image, operands);
    case Family::softmax:
      return softmax_reference(kernel.softmax, operands);
    case Family::reduce:
      return reduce_reference(kernel.reduce, operands);
    case Family::elementwise:
      return elementwise_reference(kernel.elementwise.formula, operands);
    case Family::cast:
      return cast_reference(operands);
    case Family::add_n:
      return add_n_reference(kernel.add_n, operands);
    case Family::random:
      return random_reference(kernel.random.kind, operands);
    case Family::update:
      return update_reference(kernel.update, operands);
    case Family::rearrange:
      return rearrange_reference(kernel.rearrange, operands);
    case Family::concat:
    case Family::split:
      return pieces_reference(kernel.family, operands);
    case Family::gather:
      return gather_reference(operands);
    case Family::segment_sum:
      return segment_sum_reference(kernel.segment_sum, operands);
    case Family::top_k:
      return top_k_reference(kernel.top_k, operands);
    case Family::attention:
      return attention_reference(kernel.attention, operands, rounds_to_tf32);
    case Family::layer_norm:
      return layer_norm_reference(kernel.layer_norm, operands);
    case Family::resample:
      return resample_reference(kernel.resample, operands);
    case Family::fusion:
      return fusion_reference(task, operands);
  }
  throw std::invalid_argument("unknown kernel family");
}

}  // namespace graphplace::replay
