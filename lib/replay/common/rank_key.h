#pragma once

#include <cstdint>

#include "replay/common/float_math.h"
#include "replay/common/host_device.h"

namespace graphplace::replay {

// A value and its column as one integer that orders as top-k does: the larger value is greater, and
// of equal values the earlier column. No key of a number is 0.
using RankKey = uint64_t;

GP_HOST_DEVICE inline RankKey rank_key(float value, int64_t column) {
  const auto bits = math::bit_cast<uint32_t>(value + 0.0F);  // Makes the two zeros one.
  const uint32_t ordered = (bits >> 31) != 0 ? ~bits : bits | (1U << 31);
  return (RankKey{ordered} << 32) | ~static_cast<uint32_t>(column);
}

GP_HOST_DEVICE inline int32_t column_of(RankKey key) { return static_cast<int32_t>(~key); }

}  // namespace graphplace::replay
