#include "tensorflow/xla/simplify.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace graphplace::tf::xla {
namespace {

template <class Convert>
void replace_values(Program& program, Convert convert) {
  const auto replace = [&](ValueId& value) { value = value == kLiteral ? value : convert(value); };
  for (Instruction& instruction : program.instructions)
    std::ranges::for_each(instruction.operands, replace);
  for (Computation& computation : program.computations) replace(computation.condition);
  for (Branch& branch : program.branches) replace(branch.predicate);
  std::ranges::for_each(program.results, replace);
}

void simplify_loops(Program& program) {
  // Each stands for itself or for an earlier value.
  std::vector<ValueId> same(program.size());
  std::iota(same.begin(), same.end(), 0);
  const auto find = [&](ValueId value) {
    ValueId root = value;
    while (root != kLiteral && same[root] != root) root = same[root];
    while (value != root) value = std::exchange(same[value], root);
    return root;
  };
  // Inner loops first, as what they hand back unchanged may be an outer loop's next value.
  for (ValueId value = program.size(); value-- > 0;) {
    const Instruction& state = program[value];
    if (state.opcode == Opcode::carried && !state.has_effect && find(state.operands[1]) == value)
      same[value] = state.operands[0];
  }
  // Lists that start alike and are given the same elements are one.
  std::map<std::vector<ValueId>, ValueId> lists;
  for (ValueId value = 0; value < program.size(); ++value) {
    const Instruction& state = program[value];
    if (state.opcode != Opcode::carried || state.has_effect || same[value] != value) continue;
    const ValueId next = find(state.operands[1]);
    if (next == kLiteral || program[next].opcode != Opcode::scatter ||
        find(program[next].operands[0]) != value) {
      continue;
    }
    std::vector<ValueId> key = program[next].operands;
    key[0] = state.operands[0];
    std::ranges::transform(key, key.begin(), find);
    key.push_back(state.scope.computation);
    same[value] = lists.try_emplace(std::move(key), value).first->second;
  }
  replace_values(program, find);
}

std::vector<bool> needed_values(const Program& program) {
  std::vector<bool> is_needed(program.size());
  std::vector<ValueId> waiting;
  const auto need = [&](ValueId value) {
    if (value == kLiteral || is_needed[value]) return;
    is_needed[value] = true;
    waiting.push_back(value);
  };
  std::ranges::for_each(program.results, need);
  for (ValueId value = 0; value < program.size(); ++value) {
    if (program[value].has_effect) need(value);
  }
  while (!waiting.empty()) {
    const Instruction& instruction = program[waiting.back()];
    waiting.pop_back();
    std::ranges::for_each(instruction.operands, need);
    need(program.computations[instruction.scope.computation].condition);
    need(program.branches[instruction.scope.branch].predicate);
  }
  // A library's kernel writes all of its results.
  for (ValueId value = 0; value < program.size(); ++value) {
    const Instruction& made = program[value];
    if (made.opcode == Opcode::further_result && is_needed[made.operands[0]])
      is_needed[value] = true;
  }
  return is_needed;
}

void drop_dead_code(Program& program) {
  const std::vector<bool> is_needed = needed_values(program);
  std::vector<ValueId> numbers(program.size(), kLiteral);
  ValueId kept = 0;
  for (ValueId value = 0; value < program.size(); ++value) {
    if (!is_needed[value]) continue;
    if (kept != value) program[kept] = std::move(program[value]);
    numbers[value] = kept++;
  }
  program.instructions.resize(kept);
  replace_values(program, [&](ValueId value) { return numbers[value]; });
}

// Only one branch runs, so of the values that are merged only the largest needs a buffer.
void share_among_branches(Program& program, const Instruction& merge) {
  ValueId largest = kLiteral;
  for (const ValueId value : merge.operands) {
    if (value == kLiteral || value == largest || program[value].scope == merge.scope ||
        program[value].scope.branch == 0 || program[value].home != Home::block) {
      continue;
    }
    ValueId smaller = value;
    if (largest == kLiteral || program[value].array.bytes() > program[largest].array.bytes())
      std::swap(largest, smaller);
    if (smaller != kLiteral) program[smaller].home = Home::shared;
  }
}

}  // namespace

void simplify(Program& program) {
  if (program.computations.size() > 1) simplify_loops(program);
  drop_dead_code(program);
  for (const ValueId result : program.results) {
    if (result != kLiteral && program[result].home == Home::block)
      program[result].home = Home::result;
  }
  for (const Instruction& instruction : program.instructions) {
    if (instruction.opcode == Opcode::merge) share_among_branches(program, instruction);
  }
}

}  // namespace graphplace::tf::xla
