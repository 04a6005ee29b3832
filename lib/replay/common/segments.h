#pragma once

#include <cmath>
#include <cstdint>

#include "replay/common/host_device.h"
#include "replay/kernel.h"

namespace graphplace::replay {

// The first of `count` sorted values that is `wanted` or more.
template <class Value>
GP_HOST_DEVICE int64_t first_not_below(const Value* sorted, int64_t count, int64_t wanted) {
  int64_t low = 0;
  while (low < count) {
    const int64_t middle = (low + count) / 2;
    if (sorted[middle] < wanted) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

// What the sum of a segment of `count` rows is multiplied by.
GP_HOST_DEVICE inline float segment_factor(SegmentSum::Divisor divisor, int64_t count) {
  if (divisor == SegmentSum::Divisor::one || count == 0) return 1;
  const auto rows = static_cast<float>(count);
  return 1 / (divisor == SegmentSum::Divisor::count ? rows : sqrtf(rows));
}

}  // namespace graphplace::replay
