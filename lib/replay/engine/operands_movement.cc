// The operands of kernels that only move elements.

#include <cstdint>
#include <cstdlib>

#include "replay/engine/operands.h"

namespace graphplace::replay::operands {
namespace {

Operands rearrangement(const Rearrange& op, Element element) {
  const Sizes walk = sizes_of(op.walk), array = sizes_of(op.array);
  Operands operands =
      list(Tensor("x", Role::input, element, op.scatters ? walk : array, any_values(element)),
           Tensor("result", Role::output, element, op.scatters ? array : walk));
  // Each of these bounds a term of the walk's offsets, so that their sum cannot overflow.
  const int64_t reach = INT64_MAX / (4 * kMaxRank) / operands[op.scatters ? 1 : 0].elements();
  for (size_t axis = 0; axis < walk.size(); ++axis) {
    require(op.along[axis] >= 0 && op.along[axis] < op.array.rank, "an axis is out of range");
    require(op.step[axis] >= -reach && std::abs(op.step[axis]) <= reach / walk[axis],
            "too large: a step overflows 64 bits");
    require(!op.scatters || op.step[axis] != 0 || walk[axis] == 1,
            "it scatters to one place twice");
  }
  for (const int64_t origin : op.origin) {
    require(origin >= -reach && origin <= reach, "too large: an offset overflows 64 bits");
  }
  return operands;
}

Operands pieces(const Task& task) {
  const Element element = task.kernel.element;
  const int64_t rows = task.kernel.pieces.rows;
  const bool splits = task.kernel.family == Family::split;
  int64_t width = 0;
  for (const int64_t piece : task.piece_widths) {
    require(!__builtin_add_overflow(width, piece, &width), "the width overflows 64 bits");
  }
  Operands operands = list(Tensor("whole", splits ? Role::input : Role::output, element,
                                  {rows, width}, any_values(element)));
  for (const int64_t piece : task.piece_widths) {
    operands.emplace_back("piece", splits ? Role::output : Role::input, element, Sizes{rows, piece},
                          any_values(element));
  }
  return operands;
}

Operands gather(const Gather& op, Element element) {
  return list(
      Tensor("table", Role::input, element, {op.outer, op.rows, op.width}, any_values(element)),
      indices("indices", Role::input, {op.indices}, op.rows),
      Tensor("picked", Role::output, element, {op.outer, op.indices, op.width}));
}

}  // namespace

Operands of_movement(const Task& task) {
  const Kernel& kernel = task.kernel;
  if (kernel.family == Family::rearrange) return rearrangement(kernel.rearrange, kernel.element);
  return kernel.family == Family::gather ? gather(kernel.gather, kernel.element) : pieces(task);
}

}  // namespace graphplace::replay::operands
