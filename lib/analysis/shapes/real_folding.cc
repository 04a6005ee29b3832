#include <bit>
#include <cmath>

#include "analysis/shapes/refinements.h"
#include "base/text.h"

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
