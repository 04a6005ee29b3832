#pragma once

#include <cstdint>
#include <vector>

#include "replay/kernel.h"

namespace graphplace::replay {

// Writes a fusion's instructions. A graph's formulas are meant for its own data, and replay makes
// up its inputs, so a value that might leave a formula's domain, or grow large, is first confined.
class InstructionList {
 public:
  using Value = int32_t;

  Value load(Element element, int64_t elements, int64_t repeat);
  Value constant(Element element);
  Value compute(Formula formula, std::array<Value, 3> operands);
  void store(Instruction::Opcode opcode, Element element, Value value);

  int64_t size() const { return std::ssize(instructions_); }
  const std::vector<Instruction>& instructions() const { return instructions_; }

 private:
  Value add(const Instruction& instruction, double bound);
  Value confined(Value value);

  std::vector<Instruction> instructions_;
  std::vector<double> bounds_;  // Of each value's magnitude.
};

}  // namespace graphplace::replay
