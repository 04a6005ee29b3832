#pragma once

#include <algorithm>
#include <cstdint>

#include "replay/common/host_device.h"
#include "replay/kernel.h"

namespace graphplace::replay {

// How the result of a binary formula walks its operands. Neighbouring axes that broadcast alike are
// merged, so operands of one shape have a single axis. Axis 0 is the innermost.
struct Broadcast {
  struct Offsets {
    int64_t a = 0, b = 0;
  };

  int rank = 0;
  int64_t size[kMaxRank] = {};
  Offsets stride[kMaxRank] = {};  // 0 where an operand repeats.

  Broadcast(const Dims& a, const Dims& b) {
    Offsets dense = {1, 1};
    for (int axis = a.rank - 1; axis >= 0; --axis) {
      const int64_t length = std::max(a.size[axis], b.size[axis]);
      if (length == 1) continue;
      const Offsets step = {a.size[axis] == 1 ? 0 : dense.a, b.size[axis] == 1 ? 0 : dense.b};
      const int last = rank - 1;
      if (rank > 0 && step.a == stride[last].a * size[last] &&
          step.b == stride[last].b * size[last]) {
        size[last] *= length;
      } else {
        size[rank] = length;
        stride[rank++] = step;
      }
      dense = {dense.a * a.size[axis], dense.b * b.size[axis]};
    }
    if (rank == 0) {
      size[0] = 1;
      stride[rank++] = {1, 1};
    }
  }

  // Where element `index` of the result finds its operands.
  GP_HOST_DEVICE Offsets locate(int64_t index) const {
    Offsets at;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t outer = axis + 1 < rank ? index / size[axis] : 0;
      const int64_t position = index - outer * size[axis];
      at.a += position * stride[axis].a;
      at.b += position * stride[axis].b;
      index = outer;
    }
    return at;
  }
};

}  // namespace graphplace::replay
