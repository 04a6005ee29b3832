// The operands of products, reductions, formulas and updates.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "replay/common/conventions.h"
#include "replay/engine/operands.h"

namespace graphplace::replay::operands {
namespace {

constexpr Spread kWide = {-8, 8};  // Reaches both of relu6's bends and the flat ends of tanh.
constexpr Spread kMask = {0, 2, Spread::Kind::whole};

Operands matmul(const Matmul& op, Element element) {
  const auto matrix = [&](const char* name, bool shared, int64_t rows, int64_t columns,
                          bool transposed) {
    return Tensor(name, Role::input, element, {shared ? 1 : op.batch, rows, columns}, {},
                  transposed ? std::vector{0, 2, 1} : std::vector{0, 1, 2});
  };
  return list(matrix("a", op.shares_a, op.m, op.k, op.transpose_a),
              matrix("b", op.shares_b, op.k, op.n, op.transpose_b),
              Tensor("product", Role::output, element, {op.batch, op.m, op.n}));
}

Operands softmax(const Softmax& op, Element element) {
  const Sizes matrix = {op.rows, op.columns};
  Operands operands = list(Tensor("logits", Role::input, element, matrix, kWide),
                           Tensor("result", Role::output, element, matrix));
  if (!has_labels(op.kind)) return operands;
  // Each row of dense labels adds up to about 1.
  const Spread shares = {0, 2 / static_cast<double>(op.columns)};
  operands.push_back(op.kind == Softmax::Kind::cross_entropy
                         ? Tensor("labels", Role::input, element, matrix, shares)
                         : indices("labels", Role::input, {op.rows}, op.columns));
  operands.emplace_back("loss", Role::output, element, Sizes{op.rows});
  return operands;
}

Operands reduction(const Reduce& op, Element element) {
  // The total must not overflow a float16.
  const double count = static_cast<double>(op.rows) * static_cast<double>(op.inner);
  const double most = op.kind == Reduce::Kind::l2_loss ? std::min(1.0, 100 / std::sqrt(count)) : 1;
  return list(Tensor("x", Role::input, element,
                     {op.layers, op.outer, op.rows, op.columns, op.inner}, {-most, most}),
              Tensor("result", Role::output, element, {op.outer, op.columns}));
}

std::array<Spread, 3> domain_of(Formula formula) {
  constexpr Spread kFew = {0, 4, Spread::Kind::whole};  // So that some are equal.
  constexpr Spread kSomeZeros = {0.25, 2, Spread::Kind::some_zeros};
  if (is_logical(formula)) return {kMask, kMask};
  if (formula >= Formula::greater && formula <= Formula::not_equal) return {kFew, kFew};
  switch (formula) {
    case Formula::log:
    case Formula::sqrt:
    case Formula::rsqrt:
    case Formula::sqrt_grad:
    case Formula::rsqrt_grad:
      return {kPositive, kWide};
    case Formula::log1p:
      return {Spread{-0.9375, 4}};
    case Formula::reciprocal:
      return {kNonZero};
    case Formula::sign:
      return {Spread{-8, 8, Spread::Kind::some_zeros}};
    case Formula::pow:
      return {kPositive, Spread{-2, 2}};
    case Formula::div:
      return {kWide, kNonZero};
    case Formula::div_no_nan:
    case Formula::mul_no_nan:
      return {kWide, kSomeZeros};
    case Formula::elu_grad:
    case Formula::selu_grad:
      return {kWide, Spread{-1, 2}};
    case Formula::sigmoid_grad:
      return {Spread{0, 1}, kWide};
    case Formula::tanh_grad:
      return {Spread{-1, 1}, kWide};
    case Formula::select:
      return {kMask, kWide, kWide};
    case Formula::clip:
      return {kWide, Spread{-4, -1}, Spread{1, 4}};
    default:
      return {kWide, kWide};
  }
}

Operands elementwise(const Elementwise& op, Element element) {
  const Formula formula = op.formula;
  const std::array<Spread, 3> domain = domain_of(formula);
  Sizes result = sizes_of(op.operands[0]);
  Operands operands;
  for (int i = 0; i < arity(formula); ++i) {
    const Sizes sizes = sizes_of(op.operands[i]);
    require(sizes.size() == result.size(), "the operands differ in rank");
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (result[axis] == 1) result[axis] = sizes[axis];
      require(sizes[axis] == 1 || sizes[axis] == result[axis], "the operands do not broadcast");
    }
    const bool is_mask = is_logical(formula) || (formula == Formula::select && i == 0);
    operands.emplace_back(std::string(1, static_cast<char>('a' + i)), Role::input,
                          is_mask ? Element::boolean : element, sizes, domain[i]);
  }
  const bool tests = formula == Formula::is_finite || is_logical(formula) ||
                     (formula >= Formula::greater && formula <= Formula::not_equal);
  operands.emplace_back("result", Role::output, tests ? Element::boolean : element, result);
  return operands;
}

Operands cast(const Cast& op, Element from) {
  const bool is_real = any_values(from).kind == Spread::Kind::plain;
  const Spread spread = is_real ? Spread{0, 100, Spread::Kind::some_zeros} : any_values(from);
  return list(Tensor("x", Role::input, from, {op.elements}, spread),
              Tensor("result", Role::output, op.to, {op.elements}));
}

Operands add_n(const AddN& op, Element element) {
  require(op.inputs > 0 && op.inputs <= 1 << 16, "a sum takes from 1 to 65536 inputs");
  Operands operands;
  for (int64_t i = 0; i < op.inputs; ++i) {
    operands.emplace_back("input", Role::input, element, Sizes{op.elements});
  }
  operands.emplace_back("sum", Role::output, element, Sizes{op.elements});
  return operands;
}

Operands update(const Update& op, Element element) {
  const bool repeats = accumulates(op.optimizer);
  require(repeats || op.indices <= op.rows, "there are more indices than rows");
  require(!op.from_zero || (repeats && op.indices > 0), "only a scattered sum starts from zero");
  const Sizes state = {op.rows, op.width};
  Operands operands =
      list(Tensor("gradient", Role::input, element,
                  {op.indices > 0 ? op.indices : op.rows, op.width}, kNonZero),
           Tensor("variable", op.from_zero ? Role::output : Role::updated, element, state));
  // The slot that holds squares is large enough for a centred one's variance to stay positive.
  const int squares = op.optimizer == Optimizer::adam      ? 1
                      : op.optimizer >= Optimizer::adagrad ? 0
                                                           : -1;
  for (int slot = 0; slot < slot_count(op.optimizer); ++slot) {
    operands.emplace_back("slot " + std::to_string(slot), Role::updated, element, state,
                          slot == squares ? Spread{1.5, 4} : Spread{});
  }
  if (op.indices > 0) {
    operands.push_back(indices("indices", Role::input, {op.indices}, op.rows,
                               repeats ? Spread::Kind::whole : Spread::Kind::distinct));
  }
  return operands;
}

Operands segment_sum(const SegmentSum& op, Element element) {
  require(op.picks || op.terms == op.rows, "the segment ids do not match the rows");
  // The sum of one row, picked again and again, must not overflow a float16.
  const double most =
      std::min(1.0, 1e4 * static_cast<double>(op.segments) / static_cast<double>(op.terms));
  Operands operands =
      list(Tensor("table", Role::input, element, {op.rows, op.width}, {-most, most}),
           indices("segment ids", Role::input, {op.terms}, op.segments, Spread::Kind::sorted),
           Tensor("sums", Role::output, element, {op.segments, op.width}));
  if (op.picks) operands.push_back(indices("indices", Role::input, {op.terms}, op.rows));
  return operands;
}

Operands top_k(const TopK& op, Element element) {
  require(op.k <= op.columns, "k is larger than a row");
  return list(Tensor("x", Role::input, element, {op.rows, op.columns}),
              Tensor("values", Role::output, element, {op.rows, op.k}),
              indices("indices", Role::output, {op.rows, op.k}, op.columns));
}

}  // namespace

Operands of_arithmetic(const Kernel& kernel) {
  const Element element = kernel.element;
  switch (kernel.family) {
    case Family::matmul:
      return within_32_bits(matmul(kernel.matmul, element));
    case Family::softmax:
      return softmax(kernel.softmax, element);
    case Family::reduce:
      return reduction(kernel.reduce, element);
    case Family::elementwise:
      return elementwise(kernel.elementwise, element);
    case Family::cast:
      return cast(kernel.cast, element);
    case Family::add_n:
      return add_n(kernel.add_n, element);
    case Family::random:
      return list(Tensor("result", Role::output, element, {kernel.random.elements}));
    case Family::update:
      return update(kernel.update, element);
    case Family::segment_sum:
      return segment_sum(kernel.segment_sum, element);
    case Family::top_k:
      return top_k(kernel.top_k, element);
    default:
      throw std::invalid_argument("unknown kernel family");
  }
}

}  // namespace graphplace::replay::operands
