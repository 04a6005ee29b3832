// Element-wise ops, reductions and matrix products.
#include <algorithm>
#include <array>
#include <functional>

#include "shapes/families.h"

namespace graphplace::shapes {
namespace {

using Folded = std::optional<Values>;
using Scalar = int64_t;

// Each gives kUnknownValue where TensorFlow's result would overflow or be undefined.
Scalar add(Scalar a, Scalar b) { return __builtin_add_overflow(a, b, &a) ? kUnknownValue : a; }
Scalar subtract(Scalar a, Scalar b) { return __builtin_sub_overflow(a, b, &a) ? kUnknownValue : a; }
Scalar multiply(Scalar a, Scalar b) { return __builtin_mul_overflow(a, b, &a) ? kUnknownValue : a; }
Scalar divide(Scalar a, Scalar b) { return b == 0 ? kUnknownValue : a / b; }
Scalar remainder(Scalar a, Scalar b) { return b == 0 ? kUnknownValue : a % b; }
Scalar floor_divide(Scalar a, Scalar b) {
  return b == 0 ? kUnknownValue : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}
Scalar floor_mod(Scalar a, Scalar b) {
  return b == 0 ? kUnknownValue : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}
Scalar larger(Scalar a, Scalar b) { return std::max(a, b); }
Scalar smaller(Scalar a, Scalar b) { return std::min(a, b); }

template <class Compare>
Scalar holds(Scalar a, Scalar b) {
  return Compare()(a, b) ? 1 : 0;
}

template <Scalar (*kApply)(Scalar, Scalar)>
Scalar apply(Scalar a, Scalar b) {
  return a == kUnknownValue || b == kUnknownValue ? kUnknownValue : kApply(a, b);
}

// An input's values, repeated to fill `shape`, if that is all its broadcasting takes.
Folded spread(const Context& op, int input, const Shape& shape) {
  const Folded& values = op.facts(input).values;
  const auto count = shape.elements();
  if (!values || !count) return std::nullopt;
  if (values->size() == 1) return Values(*count, values->front());
  return static_cast<int64_t>(values->size()) == *count ? values : std::nullopt;
}

Shape binary(const Context& op) { return broadcast(op.input(0), op.input(1)); }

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

template <Scalar (*kApply)(Scalar, Scalar)>
Folded fold_binary(const Context& op, const Shape& shape) {
  Folded a = spread(op, 0, shape);
  const Folded b = spread(op, 1, shape);
  if (!a || !b) return std::nullopt;
  std::transform(a->begin(), a->end(), b->begin(), a->begin(), apply<kApply>);
  return a;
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

Shape all_alike(const Context& op) {
  Shape shape = op.input(0);
  for (int i = 1; i < op.input_count(); ++i) shape = require_same(shape, op.input(i));
  return shape;
}

Shape select(const Context& op) { return require_same(op.input(1), op.input(2), "branches"); }

Shape select_broadcasting(const Context& op) { return broadcast(binary(op), op.input(2)); }

Folded fold_select(const Context& op, const Shape& shape) {
  Folded chosen = spread(op, 0, shape);
  const Folded yes = spread(op, 1, shape), no = spread(op, 2, shape);
  if (!chosen || !yes || !no) return std::nullopt;
  for (size_t i = 0; i < chosen->size(); ++i) {
    Scalar& value = (*chosen)[i];
    if (value != kUnknownValue) value = value != 0 ? (*yes)[i] : (*no)[i];
  }
  return chosen;
}

Shape reduction(const Context& op) {
  const Shape& input = op.input(0);
  const bool keep_dims = op.attr("keep_dims").is_true();
  const auto axes = op.known_values(1);
  if (!input.has_rank()) return {};
  if (!axes) return keep_dims ? Shape::of_rank(input.rank()) : Shape();
  std::vector<bool> reduced(input.rank());
  for (const int64_t axis : *axes) reduced[normalized_axis(axis, input.rank())] = true;
  std::vector<Dim> dims;
  for (int i = 0; i < input.rank(); ++i) {
    if (!reduced[i] || keep_dims) dims.push_back(reduced[i] ? 1 : input[i]);
  }
  return Shape(std::move(dims));
}

// Right when every element goes into one result; the driver discards it otherwise.
template <Scalar (*kApply)(Scalar, Scalar), Scalar kStart>
Folded fold_reduction(const Context& op, const Shape&) {
  const Folded& values = op.facts(0).values;
  if (!values) return values;
  Scalar total = kStart;
  for (const Scalar value : *values) total = apply<kApply>(total, value);
  return Values{total};
}

Shape product_of(const Shape& a, const Shape& b, bool transpose_a, bool transpose_b) {
  if (!a.has_rank() || !b.has_rank()) return {};
  const int a_rows = a.rank() - (transpose_a ? 1 : 2), a_columns = a.rank() - (transpose_a ? 2 : 1);
  const int b_rows = b.rank() - (transpose_b ? 1 : 2), b_columns = b.rank() - (transpose_b ? 2 : 1);
  require_same(a, a_columns, b, b_rows, "inner dimensions");
  return broadcast(a.slice(0, a.rank() - 2), b.slice(0, b.rank() - 2)) +
         Shape{a[a_rows], b[b_columns]};
}

Shape matmul(const Context& op) {
  return product_of(op.input_of_rank(0, 2), op.input_of_rank(1, 2),
                    op.attr("transpose_a").is_true(), op.attr("transpose_b").is_true());
}

Shape batch_matmul(const Context& op) {
  return product_of(op.input_of_rank_at_least(0, 2), op.input_of_rank_at_least(1, 2),
                    op.attr("adj_x").is_true(), op.attr("adj_y").is_true());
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

// The axes along which each operand of a broadcast was repeated.
std::vector<TensorFacts> broadcast_gradient_args(const Context& op) {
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

std::vector<TensorFacts> candidate_sampler(const Context& op) {
  const Dim sampled = std::max(op.integer_attr("num_sampled"), kUnknownDim);
  return {{{sampled}}, {op.input_of_rank(0, 2)}, {{sampled}}};
}

Shape multinomial(const Context& op) { return {op.input_of_rank(0, 2)[0], op.size_in(1)}; }

constexpr Rule kRules[] = {
    {"Abs Acos Acosh Asin Asinh Atan Atanh Ceil ClipByValue ComplexAbs Conj Cos Cosh Cumprod "
     "Cumsum "
     "Digamma Erf Erfc Exp Expm1 Floor Imag Inv Invert IsFinite IsInf IsNan Lgamma Log Log1p Real "
     "Reciprocal Rint Round Rsqrt Sigmoid Sign Sin Sinh Sqrt Square Tan Tanh RandomShuffle",
     same_as_input},
    {"Cast", same_as_input, fold_cast},
    {"Neg", same_as_input, fold_unary<subtract, 0>},
    {"LogicalNot", same_as_input, fold_unary<holds<std::equal_to<>>, 0>},
    {"AccumulateNV2 AddN InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad",
     all_alike},
    {"Atan2 BitwiseAnd BitwiseOr BitwiseXor Complex DivNoNan LeftShift MulNoNan Pow RealDiv "
     "RightShift SquaredDifference Xdivy Xlog1py Xlogy",
     binary},
    {"Add AddV2", binary, fold_binary<add>},
    {"Sub", binary, fold_binary<subtract>},
    {"Mul", binary, fold_binary<multiply>},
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
    {"Select", select, fold_select},
    {"SelectV2", select_broadcasting, fold_select},
    {"ArgMax ArgMin EuclideanNorm Mean", reduction},
    {"Sum", reduction, fold_reduction<add, 0>},
    {"Prod", reduction, fold_reduction<multiply, 1>},
    {"Max", reduction, fold_reduction<larger, -INT64_MAX>},
    {"Min", reduction, fold_reduction<smaller, INT64_MAX>},
    {"Any", reduction, fold_reduction<larger, 0>},
    {"All", reduction, fold_reduction<smaller, 1>},
    {"MatMul SparseMatMul _FusedMatMul", matmul},
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3", batch_matmul},
    {"Range", range, fold_range},
    {"BroadcastGradientArgs", broadcast_gradient_args},
    {"RandomStandardNormal RandomUniform RandomUniformInt StatelessRandomNormal "
     "StatelessRandomNormalV2 StatelessRandomUniform StatelessRandomUniformV2 "
     "StatelessTruncatedNormal StatelessTruncatedNormalV2 TruncatedNormal",
     described_by<0>},
    {"AllCandidateSampler FixedUnigramCandidateSampler LearnedUnigramCandidateSampler "
     "LogUniformCandidateSampler UniformCandidateSampler",
     candidate_sampler},
    {"Multinomial", multinomial},
};

}  // namespace

std::span<const Rule> math_rules() { return kRules; }

}  // namespace graphplace::shapes
