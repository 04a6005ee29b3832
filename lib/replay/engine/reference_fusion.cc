// Fusions. Each value's error is carried into those that are computed from it.

#include <algorithm>

#include "replay/common/fusion.h"
#include "replay/engine/reference.h"

namespace graphplace::replay {
namespace {

class Interpreter {
 public:
  Interpreter(const Task& task, const Operands& operands)
      : instructions_(task.instructions), values_(instructions_.size()) {
    auto next = operands.begin();
    for (const Instruction& each : instructions_)
      tensors_.push_back(has_buffer(each) ? &*next++ : nullptr);
  }

  const Tensor& tensor(size_t instruction) const { return *tensors_[instruction]; }

  // The places of the instructions that this one needs, in order.
  std::vector<size_t> needs_of(size_t last) const {
    std::vector<bool> is_needed(last + 1);
    std::vector<size_t> needs;
    for (size_t place = last + 1; place-- > 0;) {
      if (place != last && !is_needed[place]) continue;
      if (place != last) needs.insert(needs.begin(), place);
      for (int i = 0; i < operand_count(instructions_[place]); ++i)
        is_needed[instructions_[place].operands[i]] = true;
    }
    return needs;
  }

  // Of the last of those, for one element.
  Estimate run(const std::vector<size_t>& places, int64_t index) {
    for (const size_t place : places) {
      const Instruction& step = instructions_[place];
      if (step.opcode == Instruction::Opcode::load) {
        values_[place] = {tensor(place)[index / step.repeat % step.elements]};
      } else if (step.opcode == Instruction::Opcode::constant) {
        values_[place] = {constant_of(step.element)};
      } else {
        std::array<Estimate, 3> operands;
        for (int i = 0; i < arity(step.formula); ++i) operands[i] = values_[step.operands[i]];
        values_[place] = formula_reference(step.formula, operands);
      }
    }
    return values_[places.back()];
  }

 private:
  const std::vector<Instruction>& instructions_;
  std::vector<const Tensor*> tensors_;
  std::vector<Estimate> values_;
};

Estimate mean_of(const Reduce& view, int64_t result, Interpreter& interpreter,
                 const std::vector<size_t>& needs) {
  Sum sum;
  double errors = 0;
  for (int64_t row = 0; row < view.rows; ++row) {
    const int64_t run =
        (result / view.columns * view.rows + row) * view.columns + result % view.columns;
    for (int64_t i = 0; i < view.inner; ++i) {
      const Estimate term = interpreter.run(needs, run * view.inner + i);
      sum.add(term.value);
      errors += term.tolerance;
    }
  }
  const auto count = static_cast<double>(view.rows * view.inner);
  return Estimate{sum.value, sum.within_long(count).tolerance + errors}.times(1 / count);
}

}  // namespace

Expectations fusion_reference(const Task& task, const Operands& operands) {
  // A formula with its errors takes this many of sample_points()'s steps.
  constexpr int64_t kStepsPerInstruction = 64, kMostSteps = 1 << 23;
  const Reduce& view = task.kernel.reduce;
  Interpreter interpreter(task, operands);
  Expectations expected;
  for (size_t place = 0; place < task.instructions.size(); ++place) {
    const Instruction::Opcode opcode = task.instructions[place].opcode;
    if (opcode < Instruction::Opcode::store) continue;
    const Tensor& result = interpreter.tensor(place);
    const std::vector<size_t> needs = interpreter.needs_of(place);
    const bool reduces = opcode == Instruction::Opcode::mean;
    const int64_t steps =
        std::ssize(needs) * kStepsPerInstruction * (reduces ? view.rows * view.inner : 1);
    std::vector<Point> points = sample_points(result.sizes(), steps);
    if (steps > kMostSteps / 32 && points.size() > 2) points = {points.front(), points.back()};
    for (const Point& p : points) {
      Estimate estimate =
          reduces ? mean_of(view, p[0], interpreter, needs) : interpreter.run(needs, p[0]);
      // Even a value that was only moved may be narrowed.
      if (is_floating(result.element())) estimate.tolerance += kRounding * std::abs(estimate.value);
      expected.add(result, p, estimate);
    }
  }
  return expected;
}

}  // namespace graphplace::replay
