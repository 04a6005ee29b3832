#pragma once

#include <algorithm>
#include <cstdint>

#include "replay/common/broadcast.h"
#include "replay/cpu/streams.h"

namespace graphplace::replay::cpu {

// The most that a Reader gives at once.
inline constexpr int64_t kRun = 512;

// Gives an operand tile after tile, as if it had the result's shape.
template <class Real>
class Reader {
 public:
  void start(const MapOperand& operand, int64_t at, int64_t count) {
    array_ = operand.array;
    layout_ = &operand.layout;
    const Broadcast& layout = *layout_;
    repeated_ = -1;
    offset_ = layout.locate(at);
    for (int axis = 0; axis < layout.rank; at /= layout.size[axis++]) {
      place_[axis] = at % layout.size[axis];
    }
    // A scalar or a short row that only repeats is written out once.
    const bool is_scalar = layout.rank == 1 && layout.stride[0] == 0;
    const bool is_row = layout.rank == 2 && layout.stride[0] == 1 && layout.size[0] <= kRun;
    period_ = is_scalar ? 1 : is_row ? layout.size[0] : 0;
    if (period_ > 0) {
      expand(std::min(kRun, count) + period_ - 1);
      offset_ = 0;
    }
  }

  const Real* next(int64_t count) {
    const int64_t at = offset_;
    if (period_ > 0) {
      offset_ = (at + count) % period_;
      return room_ + at;
    }
    const bool is_in_row = place_[0] + count <= layout_->size[0];
    if (layout_->stride[0] == 1 && is_in_row) {
      advance(count);
      repeated_ = -1;
      prefetch(array_.address(at + 2 * kRun), count * size_of(array_.element));
      return read(array_, at, count, room_);
    }
    if (is_in_row && repeated_ == at) {
      advance(count);
    } else {
      vectorised([&] { expand(count); });
      repeated_ = is_in_row ? at : -1;
    }
    return room_;
  }

 private:
  void expand(int64_t count) {
    for (int64_t done = 0; done < count;) {
      const int64_t run = std::min(count - done, layout_->size[0] - place_[0]);
      Real* into = room_ + done;
      if (layout_->stride[0] == 0) {
        std::fill_n(into, run, *read(array_, offset_, 1, into));
      } else if (const Real* row = read(array_, offset_, run, into); row != into) {
        std::copy_n(row, run, into);
      }
      advance(run);
      done += run;
    }
  }

  // No further than to the end of the row. After the last row comes the first.
  void advance(int64_t count) {
    for (int axis = 0; axis < layout_->rank; ++axis, count = 1) {
      offset_ += count * layout_->stride[axis];
      if ((place_[axis] += count) < layout_->size[axis]) return;
      offset_ -= place_[axis] * layout_->stride[axis];
      place_[axis] = 0;
    }
  }

  alignas(kCacheLine) Real room_[2 * kRun];
  Array array_;
  const Broadcast* layout_;
  int64_t place_[kMaxRank];
  int64_t offset_, period_;
  int64_t repeated_;  // The element that the room is full of, or -1.
};

}  // namespace graphplace::replay::cpu
