#pragma once

#include <algorithm>
#include <cstdint>

#include "replay/common/conventions.h"

namespace graphplace::replay {

// A rearrangement in as few axes as will do, with its index arithmetic. Axis 0 is the innermost.
struct Walk {
  struct Step {
    int64_t size = 1;
    int64_t stride = 0;  // In the array's elements.
    int limit = -1;      // The one that it moves within, if any, and by how much.
    int64_t move = 0;
  };
  // An axis of the array that the walk may leave.
  struct Limit {
    int64_t origin = 0, size = 0;
  };

  int rank = 0, limit_count = 0;
  Step axes[kMaxRank];
  Limit limits[kMaxRank];
  int64_t origin = 0;

  explicit Walk(const Rearrange& op) {
    int64_t strides[kMaxRank] = {};
    int limit_of[kMaxRank] = {};
    int64_t dense = 1;
    for (int axis = op.array.rank - 1; axis >= 0; dense *= op.array.size[axis--]) {
      strides[axis] = dense;
      origin += op.origin[axis] * dense;
      limit_of[axis] = stays_inside(op, axis) ? -1 : limit_count;
      if (limit_of[axis] >= 0) limits[limit_count++] = {op.origin[axis], op.array.size[axis]};
    }
    for (int axis = op.walk.rank - 1; axis >= 0; --axis) {
      if (op.walk.size[axis] == 1) continue;
      const int along = op.along[axis];
      add({op.walk.size[axis], op.step[axis] * strides[along], limit_of[along], op.step[axis]});
    }
    if (rank == 0) axes[rank++] = {.stride = 1};
    // A padded axis takes in the whole one inside it, which makes rows of pixels one run.
    if (rank > 1 && axes[0].limit < 0 && axes[0].stride == 1 && axes[1].limit >= 0 &&
        axes[1].stride == axes[0].size && axes[1].move == 1) {
      absorb_innermost();
    }
  }

  // The array's element for element `index` of the walk, or -1 if that is outside.
  GP_HOST_DEVICE int64_t locate(int64_t index) const {
    int64_t at = origin;
    int64_t rest = index;
    for (int axis = 0; axis < rank; ++axis) at += next_place(rest, axis) * axes[axis].stride;
    for (int limit = 0; limit < limit_count; ++limit) {
      int64_t place = limits[limit].origin;
      rest = index;
      for (int axis = 0; axis < rank; ++axis) {
        const int64_t steps = next_place(rest, axis);
        if (axes[axis].limit == limit) place += steps * axes[axis].move;
      }
      if (place < 0 || place >= limits[limit].size) return -1;
    }
    return at;
  }

  // The axis along which the array is contiguous, if this transposes; else 0.
  int transposed_axis() const {
    if (limit_count > 0 || axes[0].stride <= 1) return 0;
    for (int axis = 1; axis < rank; ++axis) {
      if (axes[axis].stride == 1) return axis;
    }
    return 0;
  }

 private:
  GP_HOST_DEVICE int64_t next_place(int64_t& rest, int axis) const {
    const int64_t size = axes[axis].size;
    const int64_t outer = axis + 1 < rank ? rest / size : 0;
    const int64_t place = rest - outer * size;
    rest = outer;
    return place;
  }

  static bool stays_inside(const Rearrange& op, int array_axis) {
    int64_t least = op.origin[array_axis], most = least;
    for (int axis = 0; axis < op.walk.rank; ++axis) {
      if (op.along[axis] != array_axis) continue;
      (op.step[axis] < 0 ? least : most) += op.step[axis] * (op.walk.size[axis] - 1);
    }
    return least >= 0 && most < op.array.size[array_axis];
  }

  void add(const Step& outer) {
    Step& inner = axes[std::max(rank - 1, 0)];
    if (rank > 0 && inner.limit < 0 && outer.limit < 0 &&
        outer.stride == inner.stride * inner.size) {
      inner.size *= outer.size;
    } else {
      axes[rank++] = outer;
    }
  }

  void absorb_innermost() {
    const int64_t run = axes[0].size;
    const int limit = axes[1].limit;
    limits[limit] = {limits[limit].origin * run, limits[limit].size * run};
    std::copy(axes + 1, axes + rank--, axes);
    for (Step& axis : axes) axis.move *= axis.limit == limit ? run : 1;
    axes[0] = {axes[0].size * run, 1, limit, 1};
  }
};

// Whether a scatter leaves no zeros: along each axis of the array, its steps leave no gap and span
// the whole.
inline bool reaches_everything(const Rearrange& op) {
  for (int along = 0; along < op.array.rank; ++along) {
    int64_t spanned = 1;
    for (int pass = 0; pass < op.walk.rank; ++pass) {
      for (int axis = 0; axis < op.walk.rank; ++axis) {
        if (op.along[axis] == along && op.step[axis] == spanned) spanned *= op.walk.size[axis];
      }
    }
    if (op.origin[along] > 0 || op.origin[along] + spanned < op.array.size[along]) return false;
  }
  return true;
}

// The result of a walk that transposes, as planes. Their rows are contiguous in the result, and
// their columns in the array.
struct Planes {
  int64_t width, height, row_pitch = 1;

  explicit Planes(const Walk& walk)
      : width(walk.axes[0].size), height(walk.axes[walk.transposed_axis()].size) {
    for (int axis = 0; axis < walk.transposed_axis(); ++axis) row_pitch *= walk.axes[axis].size;
  }

  GP_HOST_DEVICE int64_t element(int64_t plane, int64_t row, int64_t column) const {
    const int64_t side_by_side = row_pitch / width;
    return (plane / side_by_side * height + row) * row_pitch + plane % side_by_side * width +
           column;
  }
};

}  // namespace graphplace::replay
