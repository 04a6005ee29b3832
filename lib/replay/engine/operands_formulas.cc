// The tensors of element-wise kernels and fusions, and values that are in each formula's domain.

#include <array>
#include <map>
#include <string>

#include "replay/common/fusion.h"
#include "replay/engine/operands.h"

namespace graphplace::replay {
namespace {

std::array<Distribution, 3> domain_of(Formula formula) {
  constexpr Distribution kFew = {0, 4, Distribution::Kind::whole};  // So that some are equal.
  constexpr Distribution kSomeZeros = {0.25, 2, Distribution::Kind::some_zeros};
  if (is_logical(formula)) return {kMask, kMask};
  if (compares(formula)) return {kFew, kFew};
  static const std::map<Formula, std::array<Distribution, 3>> kNarrower = {
      {Formula::log, {kPositive}},
      {Formula::sqrt, {kPositive}},
      {Formula::rsqrt, {kPositive}},
      {Formula::sqrt_grad, {kPositive, kWide}},
      {Formula::rsqrt_grad, {kPositive, kWide}},
      {Formula::log1p, {Distribution{-0.9375, 4}}},
      {Formula::reciprocal, {kNonZero}},
      {Formula::sign, {Distribution{-8, 8, Distribution::Kind::some_zeros}}},
      {Formula::pow, {kPositive, {-2, 2}}},
      {Formula::div, {kWide, kNonZero}},
      {Formula::div_no_nan, {kWide, kSomeZeros}},
      {Formula::mul_no_nan, {kWide, kSomeZeros}},
      {Formula::elu_grad, {kWide, {-1, 2}}},
      {Formula::selu_grad, {kWide, {-1, 2}}},
      {Formula::sigmoid_grad, {Distribution{0, 1}, kWide}},
      {Formula::tanh_grad, {Distribution{-1, 1}, kWide}},
      {Formula::select, {kMask, kWide, kWide}},
      {Formula::clip, {kWide, {-4, -1}, {1, 4}}}};
  return kNarrower.contains(formula) ? kNarrower.at(formula) : std::array{kWide, kWide, kWide};
}

// Beyond what a float32 holds exactly, and too small to overflow.
std::array<Distribution, 3> integer_domain_of(Formula formula) {
  using enum Distribution::Kind;
  constexpr Distribution kLarge = {-1e9, 1e9, whole}, kFactor = {-4e4, 4e4, whole};
  constexpr Distribution kFew = {0, 4, whole}, kPlaces = {0, 8, whole};
  if (compares(formula)) return {kFew, kFew};
  if (formula == Formula::mul || formula == Formula::square) return {kFactor, kFactor};
  if (formula == Formula::left_shift) return {Distribution{0, 1 << 23, whole}, kPlaces};
  if (formula == Formula::right_shift) return {kLarge, kPlaces};
  if (formula == Formula::select) return {kMask, kLarge, kLarge};
  if (formula == Formula::clip) return {kLarge, {-1e8, 0, whole}, {0, 1e8, whole}};
  const bool divides = formula >= Formula::div && formula <= Formula::mod;
  return {kLarge, divides ? Distribution{1, 1000, either_sign} : kLarge};
}

}  // namespace

Operands elementwise_operands(const Elementwise& op, Element element) {
  const Formula formula = op.formula;
  require(is_integer(element) ? takes_integers(formula) : takes_reals(formula),
          "replay has no kernel for it in that type");
  require(element != Element::boolean || compares(formula) || formula == Formula::select,
          "masks are only compared and selected");
  const std::array<Distribution, 3> domain = element == Element::boolean
                                                 ? std::array{kMask, kMask, kMask}
                                             : is_integer(element) ? integer_domain_of(formula)
                                                                   : domain_of(formula);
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
  operands.emplace_back("result", Role::output, gives_mask(formula) ? Element::boolean : element,
                        result);
  return operands;
}

Operands fusion_operands(const Task& task) {
  using enum Instruction::Opcode;
  const Reduce& view = task.kernel.reduce;
  const int64_t elements = Tensor("a fusion", Role::input, Element::float32,
                                  {view.outer, view.rows, view.columns, view.inner})
                               .elements();
  require(view.layers == 1, "a fusion reduces at most two runs of axes");
  Operands operands;
  for (int32_t place = 0, means = 0; const Instruction& step : task.instructions) {
    for (int i = 0; i < operand_count(step); ++i) {
      require(step.operands[i] >= 0 && step.operands[i] < place &&
                  task.instructions[step.operands[i]].opcode <= compute,
              "an instruction reads no earlier value");
    }
    require(step.opcode != compute || takes_reals(step.formula), "a fusion computes in float32");
    require(step.opcode != mean || ++means <= kMostMeans, "a fusion has too many reductions");
    const std::string name = "value " + std::to_string(place++);
    if (step.opcode == load) {
      require(step.elements > 0 && step.repeat > 0 && elements % step.elements == 0 &&
                  elements / step.elements % step.repeat == 0,
              "the operands do not broadcast");
      operands.emplace_back(name, Role::input, step.element, Sizes{step.elements},
                            is_floating(step.element) ? Distribution() : kMask);
    } else if (has_buffer(step)) {
      operands.emplace_back(name, Role::output, step.element,
                            Sizes{step.opcode == store ? elements : view.outer * view.columns});
    }
  }
  return operands;
}

}  // namespace graphplace::replay
