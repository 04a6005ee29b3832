#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "replay/common/elements.h"
#include "replay/kernel.h"

namespace graphplace::replay {

// Where each element of a result finds one of its operands. Neighbouring axes that both repeat the
// operand, or both do not, are merged, so an operand as large as the result has a single axis.
// Axis 0 is the innermost.
struct Broadcast {
  int rank = 0;
  int64_t size[kMaxRank] = {};
  int64_t stride[kMaxRank] = {};  // 0 where the operand repeats.

  Broadcast() = default;

  Broadcast(const Dims& operand, const Dims& result) {
    int64_t dense = 1;
    for (int axis = result.rank - 1; axis >= 0; --axis) {
      if (result.size[axis] == 1) continue;
      const bool repeats = operand.size[axis] == 1;
      if (rank > 0 && repeats == (stride[rank - 1] == 0)) {
        size[rank - 1] *= result.size[axis];
      } else {
        size[rank] = result.size[axis];
        stride[rank++] = repeats ? 0 : dense;
      }
      dense *= operand.size[axis];
    }
    if (rank == 0) size[rank++] = 1;
  }

  GP_HOST_DEVICE bool is_dense() const { return rank == 1 && stride[0] == 1; }

  GP_HOST_DEVICE int64_t locate(int64_t index) const {
    int64_t at = 0;
    for (int axis = 0; axis + 1 < rank; ++axis) {
      const int64_t outer = index / size[axis];
      at += (index - outer * size[axis]) * stride[axis];
      index = outer;
    }
    return at + index * stride[rank - 1];
  }
};

struct MapOperand {
  Array array;
  Broadcast layout;
};

// `array_of(i)` gives the memory of operand i.
template <class ArrayOf>
std::vector<MapOperand> map_operands(const Elementwise& op, const ArrayOf& array_of) {
  const int count = arity(op.formula);
  Dims result = op.operands[0];
  for (int i = 1; i < count; ++i) {
    for (int axis = 0; axis < result.rank; ++axis) {
      result.size[axis] = std::max(result.size[axis], op.operands[i].size[axis]);
    }
  }
  std::vector<MapOperand> operands(count);
  for (int i = 0; i < count; ++i) operands[i] = {array_of(i), {op.operands[i], result}};
  return operands;
}

}  // namespace graphplace::replay
