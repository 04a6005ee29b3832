// Element-wise ops, ranges and the arithmetic of broadcasting.
#include <algorithm>
#include <array>
#include <functional>

#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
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
  } catch (const shapes::Mismatch&) {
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
  if (is_real(op.output_dtype())) return {real_range_length(op)};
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

void widest_range(const Context& op, std::vector<TensorFacts>& inputs) {
  const auto step = op.scalar(2);
  if (!step || !op.facts(*step > 0 ? 0 : 1).is_bound) return;
  // Counts are not negative.
  widen(op, inputs, *step > 0 ? 0 : 1,
        [&](size_t, int64_t bound) { return std::min<int64_t>(bound, *step > 0 ? 0 : -1); });
}

Task describe_add_n(const NodeView& op) {
  if (op.input_count() == 2 && is_integer(op.result_dtype())) return elementwise(op, Formula::add);
  return {{.family = Family::add_n,
           .element = op.floating_result(),
           .add_n = {op.input_count(), count_of(op.output())}}};
}

// The first Select matches its conditions with the rows.
Task describe_row_select(const NodeView& op) { return elementwise(op, Formula::select, {0, 0}); }

template <class Compare, Formula kFormula>
constexpr Op kComparison = kBroadcasts.with({.fold = fold_binary<holds<Compare>>,
                                             .kernel = formula<kFormula>});
constexpr Op kEquality = {.shape = equality, .counter = OnCounter::tests_equality};
constexpr Op kSelect = kMovesData.with({.bound = bound_selection, .overwrites = Overwrites::any});
constexpr Op kAddN = {.shape = all_alike,
                      .fold = fold_binary<add>,
                      .kernel = describe_add_n,
                      .reach = Reach::as_shapes_show};
constexpr Op kUnaryGradient = {.shape = all_alike, .overwrites = Overwrites::any};

constexpr OpRow kMathOps[] = {
    {"Acos Acosh Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 "
     "BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Conj Cosh Dawsn Digamma Erfinv "
     "Expint FresnelCos FresnelSin Lgamma Ndtri Sinh Spence Tan",
     kUnary},
    {"Angle Bucketize ComplexAbs Imag PopulationCount Real", kPerElement},
    {"Cos", kUnary.with({.kernel = formula<Formula::cos>})},
    {"Sin", kUnary.with({.kernel = formula<Formula::sin>})},
    {"Invert", kUnary.with({.kernel = formula<Formula::bitwise_not>})},
    {"IsInf", kPerElement.with({.kernel = formula<Formula::is_inf>})},
    {"IsNan", kPerElement.with({.kernel = formula<Formula::is_nan>})},
    {"Ceil", kUnary.with({.fold_real = real_ceil, .kernel = formula<Formula::ceil>})},
    {"Erf", kUnary.with({.kernel = formula<Formula::erf>})},
    {"Erfc", kUnary.with({.kernel = formula<Formula::erfc>})},
    {"Exp", kUnary.with({.kernel = formula<Formula::exp>})},
    {"Expm1", kUnary.with({.kernel = formula<Formula::expm1>})},
    {"Floor", kUnary.with({.fold_real = real_floor, .kernel = formula<Formula::floor>})},
    {"Inv Reciprocal", kUnary.with({.kernel = formula<Formula::reciprocal>})},
    {"IsFinite", kPerElement.with({.kernel = formula<Formula::is_finite>})},
    {"Log", kUnary.with({.kernel = formula<Formula::log>})},
    {"Log1p", kUnary.with({.kernel = formula<Formula::log1p>})},
    {"Rint Round", kUnary.with({.traits = kNotInPlaceOnGpu,
                                .fold_real = real_round,
                                .scratch = {1, {}, gpu::rounding},
                                .kernel = formula<Formula::round>})},
    {"Rsqrt", kUnary.with({.kernel = formula<Formula::rsqrt>})},
    {"Sigmoid", kUnary.with({.kernel = formula<Formula::sigmoid>})},
    {"Sqrt", kUnary.with({.fold_real = real_sqrt, .kernel = formula<Formula::sqrt>})},
    {"Tanh", kUnary.with({.kernel = formula<Formula::tanh>})},
    {"_UnaryOpsComposition", {.shape = same_as_input}},
    {"Cast", kPerElement.with({.fold = fold_cast,
                               .fold_real = real_as_is,
                               .refine = cast_ranges,
                               .bound = bound_cast,
                               .counter = OnCounter::casts,
                               .view = views_if_same_type,
                               .kernel = describe_cast})},
    {"_HostCast", {.shape = same_as_input, .fold = fold_cast}},
    {"Abs", kUnary.with({.fold = fold_unary<distance, 0>, .kernel = formula<Formula::abs>})},
    {"Neg", kUnary.with({.fold = fold_unary<subtract, 0>,
                         .bound = unbounded_by_any,
                         .counter = OnCounter::linear,
                         .kernel = formula<Formula::neg>})},
    {"Sign", kUnary.with({.fold = fold_unary<direction, 0>, .kernel = formula<Formula::sign>})},
    {"Square", kUnary.with({.fold = fold_square, .kernel = formula<Formula::square>})},
    {"LogicalNot", kUnary.with({.fold = fold_unary<holds<std::equal_to<>>, 0>,
                                .kernel = formula<Formula::logical_not>})},
    {"ClipByValue",
     kPerElement.with(
         {.fold = fold_clip, .overwrites = Overwrites::first, .kernel = formula<Formula::clip>})},
    {"ApproximateEqual", {.shape = all_alike, .reach = Reach::as_shapes_show}},
    {"Cross", {.shape = all_alike, .reach = Reach::last_axis}},
    {"InvGrad ReciprocalGrad", kUnaryGradient.with({.kernel = formula<Formula::reciprocal_grad>})},
    {"RsqrtGrad", kUnaryGradient.with({.kernel = formula<Formula::rsqrt_grad>})},
    {"SigmoidGrad", kUnaryGradient.with({.kernel = formula<Formula::sigmoid_grad>,
                                         .reach = Reach::as_shapes_show})},
    {"SqrtGrad", kUnaryGradient.with({.kernel = formula<Formula::sqrt_grad>})},
    {"TanhGrad",
     kUnaryGradient.with({.kernel = formula<Formula::tanh_grad>, .reach = Reach::as_shapes_show})},
    {"AccumulateNV2", kAddN},
    {"AddN", kAddN.with({.refine = summed_lists,
                         .counter = OnCounter::linear,
                         .overwrites = Overwrites::any,
                         .container = ContainerAction::sum})},
    {"Atan2 Igamma Igammac Polygamma Xdivy Xlog1py Xlogy Zeta", kBinary},
    {"BitwiseAnd", kBinary.with({.kernel = formula<Formula::bitwise_and>})},
    {"BitwiseOr", kBinary.with({.kernel = formula<Formula::bitwise_or>})},
    {"BitwiseXor", kBinary.with({.kernel = formula<Formula::bitwise_xor>})},
    {"LeftShift", kBinary.with({.kernel = formula<Formula::left_shift>})},
    {"RightShift", kBinary.with({.kernel = formula<Formula::right_shift>})},
    {"Complex NextAfter", kBroadcasts},
    {"DivNoNan", kBinary.with({.kernel = formula<Formula::div_no_nan>})},
    {"IgammaGradA", {.shape = binary}},
    {"MulNoNan", kBinary.with({.kernel = formula<Formula::mul_no_nan>})},
    {"RealDiv", kBinary.with({.fold_real = real<std::divides<>>,
                              .bound = unbounded_by_second,
                              .kernel = formula<Formula::div>})},
    {"SquaredDifference", kBinary.with({.kernel = formula<Formula::squared_difference>})},
    {"Add AddV2", kBinary.with({.fold = fold_binary<add>,
                                .fold_real = real<std::plus<>>,
                                .counter = OnCounter::adds,
                                .text = Text::joined,
                                .kernel = formula<Formula::add>})},
    {"Sub", kBinary.with({.fold = fold_binary<subtract>,
                          .fold_real = real<std::minus<>>,
                          .refine = row_lengths,
                          .bound = bound_difference,
                          .counter = OnCounter::subtracts,
                          .kernel = formula<Formula::sub>})},
    {"Mul", kBinary.with({.fold = fold_binary<multiply>,
                          .fold_real = real<std::multiplies<>>,
                          .bound = bound_product,
                          .counter = OnCounter::linear,
                          .kernel = formula<Formula::mul>})},
    {"Pow", kBinary.with({.fold = fold_binary<power>, .kernel = formula<Formula::pow>})},
    {"Div", kBinary.with({.fold = fold_binary<divide>,
                          .fold_real = real<std::divides<>>,
                          .bound = bound_quotient,
                          .kernel = formula<Formula::div>})},
    {"TruncateDiv",
     kBinary.with(
         {.fold = fold_binary<divide>, .bound = bound_quotient, .kernel = formula<Formula::div>})},
    {"Mod TruncateMod", kBinary.with({.fold = fold_binary<remainder>,
                                      .bound = bound_remainder,
                                      .kernel = formula<Formula::mod>})},
    {"FloorDiv", kBinary.with({.fold = fold_binary<floor_divide>,
                               .bound = bound_quotient,
                               .kernel = formula<Formula::floor_div>})},
    {"FloorMod", kBinary.with({.fold = fold_binary<floor_mod>,
                               .refine = remainder_range,
                               .bound = bound_remainder,
                               .kernel = formula<Formula::floor_mod>})},
    {"Maximum", kBinary.with({.fold = fold_binary<larger>,
                              .fold_real = real_max,
                              .kernel = formula<Formula::maximum>})},
    {"Minimum", kBinary.with({.fold = fold_binary<smaller>,
                              .fold_real = real_min,
                              .bound = bound_minimum,
                              .kernel = formula<Formula::minimum>})},
    {"LogicalAnd",
     kBinary.with({.fold = fold_logical<0>, .kernel = formula<Formula::logical_and>})},
    {"LogicalOr", kBinary.with({.fold = fold_logical<1>, .kernel = formula<Formula::logical_or>})},
    {"Less", kComparison<std::less<>, Formula::less>},
    {"LessEqual", kComparison<std::less_equal<>, Formula::less_equal>},
    {"Greater", kComparison<std::greater<>, Formula::greater>},
    {"GreaterEqual", kComparison<std::greater_equal<>, Formula::greater_equal>},
    {"Equal", kComparison<std::equal_to<>, Formula::equal>.with(kEquality)},
    {"NotEqual", kComparison<std::not_equal_to<>, Formula::not_equal>.with(kEquality)},
    {"Betainc", {.shape = ternary, .reach = Reach::as_shapes_show}},
    {"SelectV2",
     kSelect.with(
         {.shape = ternary, .fold = fold_select<false>, .kernel = formula<Formula::select>})},
    {"Select",
     kSelect.with({.shape = select, .fold = fold_select<true>, .kernel = describe_row_select})},
    {"Range",
     {.shape = range,
      .fold = fold_range,
      .refine = counted_range,
      .widest = widest_range,
      .kernel = describe_fill,
      .reach = Reach::as_shapes_show}},
    {"LinSpace", {.shape = vector_sized_by<2>}},
    {"BroadcastArgs", {.shape = broadcast_args}},
    {"BroadcastGradientArgs", {.shape = broadcast_gradient_args}},
};

}  // namespace

std::span<const OpRow> math_ops() { return kMathOps; }

}  // namespace graphplace::tf::ops
