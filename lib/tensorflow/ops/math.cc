// Element-wise ops, ranges and the arithmetic of broadcasting.
#include <algorithm>
#include <array>
#include <functional>

#include "analysis/shapes/common.h"
#include "analysis/shapes/folding.h"
#include "tensorflow/ops/families.h"

namespace graphplace::shapes {
namespace {

// Each gives kUnknownValue where TensorFlow's result would overflow or be undefined.
Scalar divide(Scalar a, Scalar b) { return b == 0 ? kUnknownValue : a / b; }
Scalar remainder(Scalar a, Scalar b) { return b == 0 ? kUnknownValue : a % b; }
Scalar floor_divide(Scalar a, Scalar b) {
  return b == 0 ? kUnknownValue : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}
Scalar floor_mod(Scalar a, Scalar b) {
  return b == 0 ? kUnknownValue : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}
Scalar power(Scalar base, Scalar exponent) {
  if (exponent < 0 || exponent >= 64) return kUnknownValue;
  Scalar result = 1;
  for (Scalar i = 0; i < exponent; ++i) result = apply<multiply>(result, base);
  return result;
}
Scalar distance(Scalar a, Scalar b) { return subtract(larger(a, b), smaller(a, b)); }
Scalar direction(Scalar from, Scalar to) { return to > from ? 1 : to < from ? -1 : 0; }

template <class Operator>
Scalar holds(Scalar a, Scalar b) {
  return Operator()(a, b) ? 1 : 0;
}

// It can be told to answer with one scalar when the shapes do not broadcast.
Shape equality(const Context& op) {
  if (op.attr("incompatible_shape_error").is_true()) return binary(op);
  try {
    const bool is_sure = op.input(0).is_known() && op.input(1).is_known();
    return is_sure ? binary(op) : Shape();
  } catch (const Mismatch&) {
    return Shape::scalar();
  }
}

// Combines all the inputs, from left to right.
template <Scalar (*kApply)(Scalar, Scalar)>
Folded fold_binary(const Context& op, const Shape& shape) {
  if (!op.facts(0).values) return std::nullopt;
  return tabulate(shape, [&](const Index& index) {
    Scalar value = broadcast_element(op.facts(0), index);
    for (int i = 1; i < op.input_count(); ++i) {
      value = apply<kApply>(value, broadcast_element(op.facts(i), index));
    }
    return value;
  });
}

// One operand can decide it, which ends a loop at its limit whatever its data says.
template <Scalar kDeciding>
Folded fold_logical(const Context& op, const Shape& shape) {
  if (op.scalar(0) == kDeciding || op.scalar(1) == kDeciding)
    return Values(shape.elements().value_or(0), kDeciding);
  return kDeciding == 0 ? fold_binary<smaller>(op, shape) : fold_binary<larger>(op, shape);
}

// As `kFirst` combined with each element.
template <Scalar (*kApply)(Scalar, Scalar), Scalar kFirst>
Folded fold_unary(const Context& op, const Shape&) {
  Folded values = op.facts(0).values;
  if (!values) return values;
  for (Scalar& value : *values) value = apply<kApply>(kFirst, value);
  return values;
}

Folded fold_cast(const Context& op, const Shape& shape) {
  return op.output_dtype() == DType::boolean ? fold_unary<holds<std::not_equal_to<>>, 0>(op, shape)
                                             : op.facts(0).values;
}

Folded fold_square(const Context& op, const Shape& shape) {
  return tabulate(shape,
                  [&](const Index& index) { return apply<power>(element(op.facts(0), index), 2); });
}

Folded fold_clip(const Context& op, const Shape& shape) {
  return tabulate(shape, [&](const Index& index) {
    const auto operand = [&](int input) { return broadcast_element(op.facts(input), index); };
    return apply<larger>(apply<smaller>(operand(0), operand(2)), operand(1));
  });
}

Shape ternary(const Context& op) { return broadcast(binary(op), op.input(2)); }

Shape select(const Context& op) {
  Shape shape = require_same(op.input(1), op.input(2), "branches");
  const Shape& condition = op.input(0);
  if (condition.rank() > 1) return require_same(shape, condition, "branches and the condition");
  if (condition.rank() == 1 && shape.rank() > 0) require_same(shape, 0, condition, 0, "rows");
  return shape;
}

// The first Select matches a vector of conditions with the rows, not with the last axis.
template <bool kByRow>
Folded fold_select(const Context& op, const Shape& shape) {
  return tabulate(shape, [&](const Index& index) {
    const bool by_row = kByRow && op.input(0).rank() == 1 && !index.empty();
    const Scalar condition = broadcast_element(op.facts(0), by_row ? Index{index[0]} : index);
    if (condition == kUnknownValue) return condition;
    return broadcast_element(op.facts(condition != 0 ? 1 : 2), index);
  });
}

Shape range(const Context& op) {
  const auto start = op.scalar(0), limit = op.scalar(1), delta = op.scalar(2);
  if (!start || !limit || !delta) return {kUnknownDim};
  if (*delta == 0) fail("its step is 0");
  const Scalar backwards = apply<floor_divide>(subtract(*start, *limit), *delta);
  return {backwards == kUnknownValue ? kUnknownDim : std::max<Dim>(-backwards, 0)};
}

Folded fold_range(const Context& op, const Shape& shape) {
  Values values(shape[0], op.scalar(0).value_or(kUnknownValue));
  const Scalar delta = op.scalar(2).value_or(kUnknownValue);
  for (size_t i = 1; i < values.size(); ++i) values[i] = apply<add>(values[i - 1], delta);
  return values;
}

Shape linear_space(const Context& op) { return {op.size_in(2)}; }

Outputs broadcast_args(const Context& op) {
  return {sizes_of(broadcast(op.shape_in(0), op.shape_in(1)))};
}

// The axes along which each operand of a broadcast was repeated.
Outputs broadcast_gradient_args(const Context& op) {
  auto a = op.known_values(0), b = op.known_values(1);
  if (!a || !b) return {{{kUnknownDim}}, {{kUnknownDim}}};
  std::array<Values, 2> axes;
  if (*a != *b) {
    const size_t rank = std::max(a->size(), b->size());
    a->insert(a->begin(), rank - a->size(), 1);
    b->insert(b->begin(), rank - b->size(), 1);
    for (size_t axis = 0; axis < rank; ++axis) {
      if ((*a)[axis] == 1) axes[0].push_back(static_cast<int64_t>(axis));
      if ((*b)[axis] == 1) axes[1].push_back(static_cast<int64_t>(axis));
    }
  }
  return {{{static_cast<Dim>(axes[0].size())}, axes[0]},
          {{static_cast<Dim>(axes[1].size())}, axes[1]}};
}

constexpr Rule kMathRules[] = {
    {"Acos Acosh Angle Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 "
     "BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Bucketize Ceil ComplexAbs "
     "Conj Cos Cosh Dawsn Digamma Erf Erfc Erfinv Exp Expint Expm1 Floor FresnelCos FresnelSin "
     "Imag Inv Invert IsFinite IsInf IsNan Lgamma Log Log1p Ndtri PopulationCount Real Reciprocal "
     "Rint Round Rsqrt Sigmoid Sin Sinh Spence Sqrt Tan Tanh _UnaryOpsComposition",
     same_as_input},
    {"Cast _HostCast", same_as_input, fold_cast},
    {"Abs", same_as_input, fold_unary<distance, 0>},
    {"Neg", same_as_input, fold_unary<subtract, 0>},
    {"Sign", same_as_input, fold_unary<direction, 0>},
    {"Square", same_as_input, fold_square},
    {"LogicalNot", same_as_input, fold_unary<holds<std::equal_to<>>, 0>},
    {"ClipByValue", same_as_input, fold_clip},
    {"ApproximateEqual Cross InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad",
     all_alike},
    {"AccumulateNV2 AddN", all_alike, fold_binary<add>},
    {"Atan2 BitwiseAnd BitwiseOr BitwiseXor Complex DivNoNan Igamma IgammaGradA Igammac LeftShift "
     "MulNoNan NextAfter Polygamma RealDiv RightShift SquaredDifference Xdivy Xlog1py Xlogy Zeta",
     binary},
    {"Add AddV2", binary, fold_binary<add>},
    {"Sub", binary, fold_binary<subtract>},
    {"Mul", binary, fold_binary<multiply>},
    {"Pow", binary, fold_binary<power>},
    {"Div TruncateDiv", binary, fold_binary<divide>},
    {"Mod TruncateMod", binary, fold_binary<remainder>},
    {"FloorDiv", binary, fold_binary<floor_divide>},
    {"FloorMod", binary, fold_binary<floor_mod>},
    {"Maximum", binary, fold_binary<larger>},
    {"Minimum", binary, fold_binary<smaller>},
    {"LogicalAnd", binary, fold_logical<0>},
    {"LogicalOr", binary, fold_logical<1>},
    {"Equal", equality, fold_binary<holds<std::equal_to<>>>},
    {"NotEqual", equality, fold_binary<holds<std::not_equal_to<>>>},
    {"Less", binary, fold_binary<holds<std::less<>>>},
    {"LessEqual", binary, fold_binary<holds<std::less_equal<>>>},
    {"Greater", binary, fold_binary<holds<std::greater<>>>},
    {"GreaterEqual", binary, fold_binary<holds<std::greater_equal<>>>},
    {"Betainc", ternary},
    {"Select", select, fold_select<true>},
    {"SelectV2", ternary, fold_select<false>},
    {"Range", range, fold_range},
    {"LinSpace", linear_space},
    {"BroadcastArgs", broadcast_args},
    {"BroadcastGradientArgs", broadcast_gradient_args},
};

}  // namespace

std::span<const Rule> math_rules() { return kMathRules; }

}  // namespace graphplace::shapes
