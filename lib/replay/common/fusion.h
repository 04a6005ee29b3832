#pragma once

#include <span>
#include <vector>

#include "replay/common/broadcast.h"

namespace graphplace::replay {

GP_HOST_DEVICE constexpr int operand_count(const Instruction& instruction) {
  if (instruction.opcode == Instruction::Opcode::compute) return arity(instruction.formula);
  return instruction.opcode > Instruction::Opcode::compute ? 1 : 0;
}

constexpr bool has_buffer(const Instruction& instruction) {
  return instruction.opcode != Instruction::Opcode::constant &&
         instruction.opcode != Instruction::Opcode::compute;
}

// A fusion as a back end runs it: each value is in a register, which a later one may take over.
struct FusedProgram {
  struct Step {
    Instruction::Opcode opcode;
    Formula formula;
    int32_t result;  // A register, or which of the means it is.
    int32_t operands[3];
    MapOperand memory;
  };

  std::vector<Step> steps;
  int32_t registers = 0;
  std::vector<Array> means;

  // `array_of(i)` gives the memory of buffer i.
  template <class ArrayOf>
  FusedProgram(std::span<const Instruction> instructions, int64_t elements,
               const ArrayOf& array_of) {
    std::vector<size_t> last_read(instructions.size());
    for (size_t i = 0; i < instructions.size(); ++i) {
      for (int o = 0; o < operand_count(instructions[i]); ++o)
        last_read[instructions[i].operands[o]] = i;
    }
    std::vector<int32_t> spare;
    for (int64_t buffer = 0; const Instruction& instruction : instructions) {
      const size_t place = steps.size();
      Step step = {
          instruction.opcode, instruction.formula, 0, {}, {{nullptr, instruction.element}, {}}};
      if (has_buffer(instruction)) step.memory.array = array_of(buffer++);
      if (step.opcode == Instruction::Opcode::load) {
        const int64_t count = instruction.elements, repeat = instruction.repeat;
        step.memory.layout = {{3, {1, count, 1}}, {3, {elements / count / repeat, count, repeat}}};
      }
      if (step.opcode == Instruction::Opcode::mean) {
        step.result = static_cast<int32_t>(means.size());
        means.push_back(step.memory.array);
      } else if (step.opcode != Instruction::Opcode::store) {
        if (spare.empty()) spare.push_back(registers++);
        step.result = spare.back();
        spare.pop_back();
      }
      for (int o = 0; o < operand_count(instruction); ++o) {
        const int32_t operand = instruction.operands[o];
        step.operands[o] = steps[operand].result;
        if (last_read[operand] != place) continue;
        spare.push_back(step.operands[o]);
        last_read[operand] = 0;
      }
      steps.push_back(step);
    }
  }
};

}  // namespace graphplace::replay
