// Ops that work on each element, with casts and random numbers.

#include <functional>

#include "onnx/ops/context.h"
#include "replay/describe/kernels.h"

namespace graphplace::onnx::ops {
namespace {

using replay::Formula;
using replay::NodeView;
using replay::Task;

// Narrow integers wrap around.
Scalar wrapped(Scalar value, Element element) {
  if (value == kUnknownValue || !is_integral(element) || bits_of(element) == 64) return value;
  const int unused = 64 - bits_of(element);
  const uint64_t bits = static_cast<uint64_t>(value) << unused;
  return is_unsigned(element) ? static_cast<Scalar>(bits >> unused)
                              : static_cast<Scalar>(bits) >> unused;
}

template <auto kFormula>
Folded fold_unary(const Context& op, const Shape& shape) {
  return tabulate(shape, [&](const Index& at) {
    const double x = to_number(shapes::element(op.facts(0), at), op.element(0));
    const bool is_exact = is_floating(op.element(0)) ? !std::isnan(x) : std::abs(x) < 0x1p53;
    return is_exact ? from_number(kFormula(x), op.output_element()) : kUnknownValue;
  });
}

// Integers are kept exact by `kExact`, and floats go through `kReal`.
template <auto kExact, auto kReal = kExact>
Folded fold_binary(const Context& op, const Shape& shape) {
  return tabulate(shape, [&](const Index& at) {
    Scalar result = shapes::broadcast_element(op.facts(0), at);
    for (int i = 1; i < op.input_count(); ++i) {
      const Scalar next = shapes::broadcast_element(op.facts(i), at);
      if (result == kUnknownValue || next == kUnknownValue) return kUnknownValue;
      result =
          is_floating(op.element(0)) || is_floating(op.element(i))
              ? from_number(kReal(to_number(result, op.element(0)), to_number(next, op.element(i))),
                            op.output_element())
              : wrapped(kExact(result, next), op.output_element());
    }
    return result;
  });
}

constexpr auto kQuotient = [](Scalar a, Scalar b) { return b == 0 ? kUnknownValue : a / b; };
constexpr auto kPower = [](double a, double b) { return std::pow(a, b); };
constexpr auto kWholePower = [](Scalar a, Scalar b) {
  return from_number(std::pow(static_cast<double>(a), static_cast<double>(b)), Element::int64);
};
constexpr auto kLarger = [](auto a, auto b) { return std::max(a, b); };
constexpr auto kSmaller = [](auto a, auto b) { return std::min(a, b); };

Folded fold_modulo(const Context& op, const Shape& shape) {
  constexpr auto kTruncated = [](Scalar a, Scalar b) { return b == 0 ? kUnknownValue : a % b; };
  constexpr auto kFloored = [](Scalar a, Scalar b) {
    return b == 0 ? kUnknownValue : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
  };
  constexpr auto kOfReals = [](double a, double b) { return std::fmod(a, b); };
  return op.integer("fmod") != 0 ? fold_binary<kTruncated, kOfReals>(op, shape)
                                 : fold_binary<kFloored, kOfReals>(op, shape);
}

Folded fold_cast(const Context& op, const Shape& shape) {
  const Element from = op.element(0), to = op.output_element();
  return tabulate(shape, [&](const Index& at) {
    const Scalar value = shapes::element(op.facts(0), at);
    return wrapped(
        is_integral(from) && is_integral(to) ? value : from_number(to_number(value, from), to), to);
  });
}

Folded fold_where(const Context& op, const Shape& shape) {
  return tabulate(shape, [&](const Index& at) {
    const Scalar condition = shapes::broadcast_element(op.facts(0), at);
    return condition == kUnknownValue
               ? condition
               : shapes::broadcast_element(op.facts(condition != 0 ? 1 : 2), at);
  });
}

Folded fold_clip(const Context& op, const Shape& shape) {
  const auto limit = [&](int input, double otherwise) {
    const auto given = op.numbers(input);
    return !op.has(input) ? real_of(op.node.attr(input == 1 ? "min" : "max")).value_or(otherwise)
           : given && given->size() == 1 ? given->front()
                                         : NAN;
  };
  const double least = limit(1, -INFINITY), most = limit(2, INFINITY);
  if (std::isnan(least) || std::isnan(most)) return std::nullopt;
  return tabulate(shape, [&](const Index& at) {
    const Scalar value = shapes::element(op.facts(0), at);
    const double x = to_number(value, op.element(0));
    return x < least || x > most ? from_number(std::min(std::max(x, least), most), op.element(0))
                                 : value;
  });
}

Shape shape_attribute(const Context& op) {
  const Values sizes = op.node.attr("shape").integers();
  if (std::ranges::any_of(sizes, [](Dim size) { return size < 0; })) fail("a size is negative");
  return Shape(sizes);
}

Shape multinomial(const Context& op) {
  return {op.input_of_rank(0, 2)[0], op.count("sample_size")};
}

Outputs dynamically_quantized(const Context& op) {
  return {op.input(0), Shape::scalar(), Shape::scalar()};
}

Shape bit_cast_shape(const Context& op) {
  return bits_of(op.element(0)) == bits_of(op.output_element()) ? op.input(0) : Shape();
}

Shape quantized_binary(const Context& op) { return broadcast(op.input(0), op.input(3)); }

ValueType type_in_to(const Node& node, size_t) { return {element_numbered(node.integer("to"))}; }

ValueType quantized_type(const Node& node, size_t) {
  const Element stated = element_numbered(node.integer("output_dtype"));
  return node.input(2) != nullptr ? node.input(2)->type
                                  : ValueType{stated == Element::unknown ? Element::uint8 : stated};
}

ValueType dequantized_type(const Node& node, size_t output) {
  const Element stated = element_numbered(node.integer("output_dtype"));
  return stated == Element::unknown ? type_like<1>(node, output) : ValueType{stated};
}

template <Formula kFormula>
Task describe_of_two(const NodeView& op) {
  if (op.input_count() != 2) throw replay::Unsupported{"it has another number of operands"};
  return elementwise(op, kFormula);
}

Task describe_clip(const NodeView& op) {
  return elementwise(op, op.input_count() == 3 ? Formula::clip : Formula::relu6);
}

Task describe_gelu(const NodeView& op) {
  const bool is_fast = op.op().ends_with("FastGelu") || op.attr("approximate").string() == "tanh";
  if (op.input_count() == 2)
    return elementwise(op, is_fast ? Formula::bias_fast_gelu : Formula::bias_gelu);
  return elementwise(op, is_fast ? Formula::fast_gelu : Formula::gelu);
}

// It first looks for the range.
Task describe_dynamic_quantization(const NodeView& op) {
  Task task = describe_quantizing(op);
  task.prelude =
      reduce_input(op, replay::Reduce::Kind::maximum, std::vector(op.input(0).rank(), true)).kernel;
  return task;
}

constexpr Op kQuantizes = {.kernel = replay::describe_quantizing};
constexpr Op kUniform = {.kernel = replay::describe_random<replay::Random::Kind::uniform>};
constexpr Op kNormal = {.kernel = replay::describe_random<replay::Random::Kind::normal>};

template <Formula kFormula, Folded (*kFold)(const Context&, const Shape&) = nullptr>
constexpr Rule kUnary = {
    .shape = same_shape, .fold = kFold, .op = {.kernel = replay::formula<kFormula>}};

template <Formula kFormula, auto kExact, auto kReal = kExact, bool kIsMonotonic = false>
constexpr Rule kBinary = {.shape = broadcast_inputs,
                          .fold = fold_binary<kExact, kReal>,
                          .is_monotonic = kIsMonotonic,
                          .op = {.kernel = describe_of_two<kFormula>}};

constexpr auto kAbs = [](double x) { return std::abs(x); };
constexpr auto kFloor = [](double x) { return std::floor(x); };
constexpr auto kCeil = [](double x) { return std::ceil(x); };
constexpr auto kRound = [](double x) { return std::nearbyint(x); };
constexpr auto kSqrt = [](double x) { return std::sqrt(x); };
constexpr auto kLog = [](double x) { return std::log(x); };
constexpr auto kExp = [](double x) { return std::exp(x); };
constexpr auto kReciprocal = [](double x) { return 1 / x; };
constexpr auto kRelu = [](double x) { return std::max(x, 0.0); };
constexpr auto kSign = [](double x) { return x > 0 ? 1.0 : x < 0 ? -1.0 : 0.0; };
constexpr auto kNot = [](double x) { return x == 0 ? 1.0 : 0.0; };

constexpr Row kElementwiseRows[] = {
    {"Acos Acosh Affine Asin Asinh Atan Atanh Celu Cosh CumProd CumSum ImageScaler "
     "ParametricSoftplus RegexFullMatch Scale "
     "ScaledTanh Shrink Sinh Tan ThresholdedRelu ms.BiasAdd ms.QLinearLeakyRelu "
     "ms.QLinearSigmoid ms.QLinearSoftmax ai.onnx.ml.Binarizer "
     "ai.onnx.ml.Imputer ai.onnx.ml.Normalizer ai.onnx.ml.Scaler",
     {.shape = same_shape}},
    {"Dropout ms.BiasDropout", {.shape = same_shape}},
    {"Abs", kUnary<Formula::abs, fold_unary<kAbs>>},
    {"BitwiseNot", kUnary<Formula::bitwise_not>},
    {"Cos", kUnary<Formula::cos>},
    {"HardSigmoid", kUnary<Formula::hard_sigmoid>},
    {"HardSwish", kUnary<Formula::hard_swish>},
    {"IsInf", kUnary<Formula::is_inf>},
    {"IsNaN", kUnary<Formula::is_nan>},
    {"Mish", kUnary<Formula::mish>},
    {"PRelu", kUnary<Formula::prelu>},
    {"Sin", kUnary<Formula::sin>},
    {"Ceil", kUnary<Formula::ceil, fold_unary<kCeil>>},
    {"Elu", kUnary<Formula::elu>},
    {"Erf", kUnary<Formula::erf>},
    {"Exp", kUnary<Formula::exp, fold_unary<kExp>>},
    {"Floor", kUnary<Formula::floor, fold_unary<kFloor>>},
    {"LeakyRelu", kUnary<Formula::leaky_relu>},
    {"Log", kUnary<Formula::log, fold_unary<kLog>>},
    {"Neg", kUnary<Formula::neg, fold_unary<std::negate<>{}>>},
    {"Not", kUnary<Formula::logical_not, fold_unary<kNot>>},
    {"Reciprocal", kUnary<Formula::reciprocal, fold_unary<kReciprocal>>},
    {"Relu", kUnary<Formula::relu, fold_unary<kRelu>>},
    {"Round", kUnary<Formula::round, fold_unary<kRound>>},
    {"Selu", kUnary<Formula::selu>},
    {"Sigmoid", kUnary<Formula::sigmoid>},
    {"Sign", kUnary<Formula::sign, fold_unary<kSign>>},
    {"Softplus", kUnary<Formula::softplus>},
    {"Softsign", kUnary<Formula::softsign>},
    {"Sqrt", kUnary<Formula::sqrt, fold_unary<kSqrt>>},
    {"Tanh", kUnary<Formula::tanh>},
    {"Swish ms.QuickGelu", kUnary<Formula::swish>},
    {"Gelu ms.Gelu ms.BiasGelu ms.FastGelu",
     {.shape = same_shape, .op = {.kernel = describe_gelu}}},
    {"Clip",
     {.shape = same_shape,
      .fold = fold_clip,
      .is_monotonic = true,
      .op = {.kernel = describe_clip}}},

    {"Add Sum", kBinary<Formula::add, shapes::add, std::plus<>{}, true>},
    {"Sub", kBinary<Formula::sub, shapes::subtract, std::minus<>{}>},
    {"Mul", kBinary<Formula::mul, shapes::multiply, std::multiplies<>{}, true>},
    {"Div", kBinary<Formula::div, kQuotient, std::divides<>{}>},
    {"Pow", kBinary<Formula::pow, kWholePower, kPower>},
    {"Max", kBinary<Formula::maximum, kLarger, kLarger, true>},
    {"Min", kBinary<Formula::minimum, kSmaller, kSmaller, true>},
    {"Equal", kBinary<Formula::equal, std::equal_to<>{}>},
    {"Greater", kBinary<Formula::greater, std::greater<>{}>},
    {"GreaterOrEqual", kBinary<Formula::greater_equal, std::greater_equal<>{}>},
    {"Less", kBinary<Formula::less, std::less<>{}>},
    {"LessOrEqual", kBinary<Formula::less_equal, std::less_equal<>{}>},
    {"And", kBinary<Formula::logical_and, std::logical_and<>{}>},
    {"Or", kBinary<Formula::logical_or, std::logical_or<>{}>},
    {"Xor",
     {.shape = broadcast_inputs,
      .fold = fold_binary<std::not_equal_to<>{}>,
      .op = {.kernel = describe_of_two<Formula::not_equal>}}},
    {"Mod",
     {.shape = broadcast_inputs,
      .fold = fold_modulo,
      .op = {.kernel = describe_of_two<Formula::floor_mod>}}},
    {"BitwiseAnd",
     {.shape = broadcast_inputs, .op = {.kernel = describe_of_two<Formula::bitwise_and>}}},
    {"BitwiseOr",
     {.shape = broadcast_inputs, .op = {.kernel = describe_of_two<Formula::bitwise_or>}}},
    {"BitwiseXor",
     {.shape = broadcast_inputs, .op = {.kernel = describe_of_two<Formula::bitwise_xor>}}},
    {"BitShift Mean StringConcat", {.shape = broadcast_inputs}},
    {"SwiGLU",
     {.shape = broadcast_inputs, .op = {.kernel = describe_of_two<Formula::gated_swish>}}},
    {"Where",
     {.shape = broadcast_inputs,
      .fold = fold_where,
      .op = {.kernel = replay::formula<Formula::select>}}},
    {"ms.QLinearAdd ms.QLinearMul", {.shape = quantized_binary}},

    {"Cast",
     {.shape = same_shape,
      .fold = fold_cast,
      .type = type_in_to,
      .is_monotonic = true,
      .op = {.kernel = replay::describe_cast}}},
    {"CastLike",
     {.shape = same_shape,
      .fold = fold_cast,
      .is_monotonic = true,
      .op = {.kernel = replay::describe_cast}}},
    {"BitCast", {.shape = bit_cast_shape, .type = type_in_to}},
    {"QuantizeLinear ms.QuantizeLinear",
     {.shape = same_shape, .type = quantized_type, .op = kQuantizes}},
    {"DequantizeLinear ms.DequantizeLinear",
     {.shape = same_shape, .type = dequantized_type, .op = kQuantizes}},
    {"DynamicQuantizeLinear",
     {.shape = dynamically_quantized, .op = {.kernel = describe_dynamic_quantization}}},

    {"Bernoulli EyeLike", {.shape = same_shape, .type = type_in_dtype}},
    {"RandomNormalLike", {.shape = same_shape, .type = type_in_dtype, .op = kNormal}},
    {"RandomUniformLike", {.shape = same_shape, .type = type_in_dtype, .op = kUniform}},
    {"RandomNormal", {.shape = shape_attribute, .type = type_in_dtype, .op = kNormal}},
    {"RandomUniform", {.shape = shape_attribute, .type = type_in_dtype, .op = kUniform}},
    {"Multinomial", {.shape = multinomial, .type = type_in_dtype}},
};

}  // namespace

std::span<const Row> elementwise_rules() { return kElementwiseRows; }

}  // namespace graphplace::onnx::ops
