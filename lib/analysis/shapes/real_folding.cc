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

double compute(std::string_view op, double a) {
  if (op == "Cast") return a;
  if (op == "Ceil") return std::ceil(a);
  if (op == "Floor") return std::floor(a);
  if (op == "Round" || op == "Rint") return std::nearbyint(a);
  return op == "Sqrt" ? std::sqrt(a) : kUnknown;
}

double compute(std::string_view op, double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return kUnknown;
  if (op == "Add" || op == "AddV2") return a + b;
  if (op == "Sub") return a - b;
  if (op == "Mul") return a * b;
  if (op == "Div" || op == "RealDiv") return a / b;
  if (op == "Maximum") return std::max(a, b);
  return op == "Minimum" ? std::min(a, b) : kUnknown;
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

bool only_moves_elements(std::string_view op) {
  return is_one_of(op, "ConcatV2 ExpandDims GatherV2 Pack Reshape Slice Squeeze StridedSlice");
}

void fold_reals(const Context& op, TensorFacts& output) {
  const std::string_view name = op.typed().graph().op(op.node());
  const DType dtype = op.output_dtype();
  if (name == "Range") {
    const double steps = (real_element(op, 1, 0) - real_element(op, 0, 0)) / real_element(op, 2, 0);
    const int64_t count =
        encode(std::ceil(std::bit_cast<double>(encode(steps, dtype))), DType::int64);
    if (std::isfinite(steps)) output.shape = {std::max(count, kUnknownDim)};
    return;
  }
  const int64_t count = output.shape.elements().value_or(INT64_MAX);
  if (count > kMostReals || output.shape.rank() > 1 || op.input_count() > 2) return;
  Values values;
  if (name == "Const" && !op.typed().model().has_weights_elsewhere) {
    for (const double value :
         op.attr("value").tensor().reals(count).value_or(std::vector<double>()))
      values.push_back(encode(value, dtype));
  } else if (op.input_count() > 0 && op.facts(0).values) {
    for (int64_t i = 0; i < count; ++i) {
      const double a = real_element(op, 0, i);
      values.push_back(encode(
          op.input_count() == 1 ? compute(name, a) : compute(name, a, real_element(op, 1, i)),
          dtype));
    }
  }
  if (!values.empty()) output.values = std::move(values);
}

}  // namespace graphplace::shapes
