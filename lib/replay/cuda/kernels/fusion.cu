// Fusions. Each thread runs the instructions on a pack of elements.

#include <stdexcept>

#include "replay/common/formulas.h"
#include "replay/common/fusion.h"
#include "replay/common/with_constant.h"
#include "replay/cuda/kernels/folding.h"
#include "replay/cuda/kernels/maps.h"

namespace graphplace::replay::cuda {
namespace {

using Opcode = Instruction::Opcode;
constexpr int kMostRegisters = 64;

struct Computation {
  const FusedProgram::Step& step;
  Floats* registers;

  template <Formula formula>
  GP_HOST_DEVICE void operator()() const {
    if constexpr (takes_reals(formula)) {
      Floats operands[arity(formula)];
      for (int o = 0; o < arity(formula); ++o) operands[o] = registers[step.operands[o]];
      registers[step.result] = mapped<FormulaMap<formula>>(operands);
    }
  }
};

struct Interpreter {
  const FusedProgram::Step* steps;
  int32_t count;

  // Not inlined, as three kernels call it and it holds every formula.
  GP_NOINLINE GP_DEVICE void operator()(const Group& group, Floats* terms) const {
    Floats registers[kMostRegisters];
    for (int mean = 0; mean < kMostMeans; ++mean) terms[mean] = {};
    for (const FusedProgram::Step* step = steps; step < steps + count; ++step) {
      const Array array = step->memory.array;
      if (step->opcode == Opcode::compute) {
        switch_on<kLastFormula>(step->formula, Computation{*step, registers});
      } else if (step->opcode == Opcode::load) {
        const bool is_usual = is_floating(array.element) || array.element == Element::boolean;
        registers[step->result] =
            is_usual ? load_broadcast(step->memory, group) : load_any<float>(step->memory, group);
      } else if (step->opcode == Opcode::constant) {
        registers[step->result] = all_of(constant_of(array.element));
      } else if (step->opcode == Opcode::store) {
        store(registers[step->operands[0]], group.count, array, group.column);
      } else {
        terms[step->result] = registers[step->operands[0]];
      }
    }
  }
};

struct OnePass {
  Groups groups;
  Interpreter interpreter;

  GP_DEVICE void operator()(int64_t index) const {
    Floats unused[kMostMeans];
    interpreter(groups.in_row(0, index), unused);
  }
};

struct Means : Adding {
  static constexpr int kTotals = kMostMeans;
};

struct StoreMeans {
  Array means[kMostMeans];
  float factor;

  GP_DEVICE void operator()(int64_t index, const float* totals) const {
    GP_UNROLL
    for (int mean = 0; mean < kMostMeans; ++mean) {
      if (means[mean].data != nullptr) store_one(totals[mean] * factor, means[mean], index);
    }
  }
};

}  // namespace

void add_fusion(GpuJob& job, const Reduce& view, std::span<const Instruction> instructions,
                const std::vector<Array>& arrays) {
  const FusedProgram program(instructions, elements_of(view), [&](int64_t i) { return arrays[i]; });
  if (program.registers > kMostRegisters)
    throw std::runtime_error("it holds too many values at once");
  const auto count = static_cast<int32_t>(program.steps.size());
  const Interpreter interpreter = {job.copy_to_device(program.steps.data(), count), count};
  const Groups groups(elements_of(view));
  if (program.means.empty()) return add_launch(job, groups.per_row, OnePass{groups, interpreter});
  StoreMeans finish = {{}, 1 / static_cast<float>(view.rows * view.inner)};
  std::ranges::copy(program.means, finish.means);
  add_folding<Means>(job, view, interpreter, finish);
}

void set_up_fusion(GpuJob& job) {
  add_fusion(job, job.kernel().reduce, job.instructions(), job.upload_range(0, job.buffer_count()));
}

}  // namespace graphplace::replay::cuda
