#include "analysis/shapes/folding.h"

#include <bit>
#include <cmath>

#include "analysis/shapes/refinements.h"

namespace graphplace::shapes {
namespace {

constexpr int64_t kMostReals = 8;
constexpr double kUnknown = NAN;

double real_element(const Context& op, int input, int64_t index) {
  const std::optional<Values>& values = op.facts(input).values;
  if (!values || values->empty()) return kUnknown;
  const int64_t value = (*values)[index % static_cast<int64_t>(values->size())];
  if (value == kUnknownValue) return kUnknown;
  return is_real(op.input_dtype(input)) ? std::bit_cast<double>(value) : static_cast<double>(value);
}

int64_t encode(double value, DType dtype) {
  constexpr double kLargest = 0x1p62;
  if (!(std::abs(value) < kLargest)) return kUnknownValue;
  if (is_integer(dtype)) return static_cast<int64_t>(value);
  if (!is_real(dtype)) return kUnknownValue;
  // Adding zero removes a negative zero, whose bits stand for an unknown value.
  return std::bit_cast<int64_t>((dtype == DType::float32 ? static_cast<float>(value) : value) +
                                0.0);
}

}  // namespace

Scalar value_at(const Context& op, int input, size_t offset) {
  const Folded& values = op.facts(input).values;
  return values && offset < values->size() ? (*values)[offset] : kUnknownValue;
}

std::optional<int64_t> offset_of(const Shape& shape, const Index& index) {
  if (static_cast<int>(index.size()) != shape.rank() || shape.elements() == 0) return std::nullopt;
  int64_t offset = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (index[axis] < 0 || index[axis] >= shape[axis]) return std::nullopt;
    offset = offset * shape[axis] + index[axis];
  }
  return offset;
}

Scalar element(const TensorFacts& tensor, const Index& index) {
  if (!tensor.values) return kUnknownValue;
  const auto offset = offset_of(tensor.shape, index);
  return offset ? (*tensor.values)[*offset] : kUnknownValue;
}

Scalar broadcast_element(const TensorFacts& tensor, const Index& index) {
  const int rank = tensor.shape.rank();
  if (!tensor.values || rank > static_cast<int>(index.size())) return kUnknownValue;
  Index own(index.end() - rank, index.end());
  for (int axis = 0; axis < rank; ++axis) {
    if (tensor.shape[axis] == 1) own[axis] = 0;
  }
  return element(tensor, own);
}

Folded tabulate(const Shape& shape, const std::function<Scalar(const Index&)>& value) {
  const auto count = shape.elements();
  if (!count || *count > kMostFoldedValues) return std::nullopt;
  Values values(*count);
  Index index(shape.rank(), 0);
  for (Scalar& slot : values) {
    slot = value(index);
    for (int axis = shape.rank() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) {
      index[axis] = 0;
    }
  }
  const bool is_blank = *count > 0 && std::ranges::count(values, kUnknownValue) == *count;
  return is_blank ? Folded() : values;
}

Folded rearranged(const TensorFacts& tensor, const Shape& shape,
                  const std::function<int64_t(int, int64_t)>& source) {
  if (!tensor.values || tensor.shape.rank() != shape.rank()) return std::nullopt;
  return tabulate(shape, [&](Index index) {
    for (int axis = 0; axis < shape.rank(); ++axis) index[axis] = source(axis, index[axis]);
    return element(tensor, index);
  });
}

void same_range(const Context& op, TensorFacts& output) {
  if (op.facts(0).ranges.size() == 1) output.ranges = op.facts(0).ranges;
}

void part_of_range(const Context& op, TensorFacts& output) {
  if (op.facts(0).ranges.size() == 1) output.ranges = {{0, op.facts(0).ranges[0].limit}};
}

void cast_ranges(const Context& op, TensorFacts& output) {
  output.ranges = op.facts(0).ranges;
  output.longest_row = op.facts(0).longest_row;
}

void counted_range(const Context& op, TensorFacts& output) {
  if (op.scalar(0) == 0 && op.scalar(2) == 1 && output.shape.is_known())
    output.ranges = {{op.facts(1).is_bound ? 0 : output.shape[0], output.shape[0]}};
}

void remainder_range(const Context& op, TensorFacts& output) {
  if (op.scalar(1) > 0) output.ranges = {{0, op.size_in(1)}};
}

void row_lengths(const Context& op, TensorFacts& output) {
  if (op.facts(0).longest_row != kUnknownDim && op.facts(1).longest_row != kUnknownDim)
    output.ranges = {{0, dim_sum(op.facts(0).longest_row, 1)}};
}

void largest_index(const Context& op, TensorFacts& output) {
  if (output.values || output.shape.elements() != 1 || op.facts(0).ranges.size() != 1) return;
  if (const Dim reach = reach_of(op, 0); reach > 0) output.values = Values{reach - 1};
}

Dim real_range_length(const Context& op) {
  const double steps = (real_element(op, 1, 0) - real_element(op, 0, 0)) / real_element(op, 2, 0);
  if (!std::isfinite(steps)) return kUnknownDim;
  const double rounded = std::bit_cast<double>(encode(steps, op.output_dtype()));
  return std::max(encode(std::ceil(rounded), DType::int64), kUnknownDim);
}

void fold_reals(const Context& op, TensorFacts& output) {
  const DType dtype = op.output_dtype();
  const auto compute = op.record().fold_real;
  const int64_t count = output.shape.elements().value_or(INT64_MAX);
  if (count > kMostReals || output.shape.rank() > 1 || op.input_count() > 2) return;
  Values values;
  if (op.record().role == Role::constant && !op.typed().model().has_weights_elsewhere) {
    for (const double value :
         op.attr("value").tensor().reals(count).value_or(std::vector<double>()))
      values.push_back(encode(value, dtype));
  } else if (op.input_count() > 0 && op.facts(0).values) {
    for (int64_t i = 0; i < count; ++i) {
      const double a = real_element(op, 0, i), b = real_element(op, op.input_count() - 1, i);
      const bool is_known = compute != nullptr && !std::isnan(a) && !std::isnan(b);
      values.push_back(encode(is_known ? compute(a, b) : kUnknown, dtype));
    }
  }
  if (!values.empty()) output.values = std::move(values);
}

}  // namespace graphplace::shapes
