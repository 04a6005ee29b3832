#include "replay/describe/instructions.h"

#include <algorithm>

namespace graphplace::replay {
namespace {

// Of what `confine` gives, and of the reciprocal of that.
constexpr double kConfined = 4, kInverse = 16;
// A float16 holds this, and an exponential of it fits a double.
constexpr double kLargest = 256;

// A bit for each operand that is confined beforehand.
unsigned confined_operands(Formula formula) {
  using enum Formula;
  if (formula == div || formula == div_no_nan) return 0b10;
  if (formula == pow) return 0b11;
  return (formula >= exp && formula <= log1p) || formula == sqrt || formula == rsqrt ||
                 formula == reciprocal || formula == sqrt_grad
             ? 1
             : 0;
}

double bound_of(Formula formula, double a, double b, double c) {
  using enum Formula;
  if (gives_mask(formula) || formula == sigmoid || formula == tanh || formula == erf ||
      formula == sign)
    return 1;
  if (formula == add || formula == sub) return a + b;
  if (formula == mul || formula == mul_no_nan) return a * b;
  if (formula == square || formula == squared_difference) return (a + b) * (a + b);
  if (formula == div || formula == div_no_nan) return a * kInverse;
  if (formula == exp || formula == expm1 || formula == pow) return kLargest;
  if (formula == reciprocal || formula == sqrt_grad) return kInverse * std::max(b, 1.0);
  if (formula >= select || formula == maximum || formula == minimum || formula == relu_grad)
    return std::max({a, b, c});
  if (arity(formula) == 1) return 1.1 * a + 2;
  return 2 * (1 + a) * (1 + a) * (1 + a) * (1 + b);
}

}  // namespace

InstructionList::Value InstructionList::add(const Instruction& instruction, double bound) {
  instructions_.push_back(instruction);
  bounds_.push_back(bound);
  return static_cast<Value>(size()) - 1;
}

InstructionList::Value InstructionList::load(Element element, int64_t elements, int64_t repeat) {
  return add({.element = element, .elements = elements, .repeat = repeat}, 1);
}

InstructionList::Value InstructionList::constant(Element element) {
  return add({Instruction::Opcode::constant, element}, 1);
}

InstructionList::Value InstructionList::confined(Value value) {
  const Instruction& made = instructions_[value];
  if (made.opcode == Instruction::Opcode::constant || made.formula == Formula::confine)
    return value;
  return add(
      {.opcode = Instruction::Opcode::compute, .formula = Formula::confine, .operands = {value}},
      kConfined);
}

InstructionList::Value InstructionList::compute(Formula formula, std::array<Value, 3> operands) {
  std::array<double, 3> bounds{};
  for (int i = 0; i < arity(formula); ++i) {
    if ((confined_operands(formula) >> i & 1) != 0) operands[i] = confined(operands[i]);
    bounds[i] = bounds_[operands[i]];
  }
  const double bound = bound_of(formula, bounds[0], bounds[1], bounds[2]);
  const Value value = add(
      {.opcode = Instruction::Opcode::compute, .formula = formula, .operands = operands}, bound);
  return bound > kLargest ? confined(value) : value;
}

void InstructionList::store(Instruction::Opcode opcode, Element element, Value value) {
  add({.opcode = opcode, .element = element, .operands = {value}}, 0);
}

}  // namespace graphplace::replay
