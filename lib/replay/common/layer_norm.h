#pragma once

#include <cmath>

#include "replay/common/elements.h"

namespace graphplace::replay {

// A layer norm's buffers. Those that it lacks have no data.
struct NormArrays {
  Array x, scale, y, offset, skip, bias, sum;

  // `array_of(i)` gives the memory of buffer i.
  template <class ArrayOf>
  NormArrays(const LayerNorm& op, const ArrayOf& array_of) {
    int64_t next = 0;
    for (Array* each : {&x, &scale, &y}) *each = array_of(next++);
    if (op.adds_offset) offset = array_of(next++);
    if (op.adds_skip) skip = array_of(next++);
    if (op.adds_bias) bias = array_of(next++);
    if (op.keeps_sum) sum = array_of(next++);
  }
};

// What the sums of a row and of its squares give.
struct RowStatistics {
  float mean, inverse_deviation;

  GP_HOST_DEVICE RowStatistics(const LayerNorm& op, float total, float squares) {
    const auto count = static_cast<float>(op.columns);
    mean = op.centres ? total / count : 0;
    inverse_deviation = 1 / sqrtf(math::max(squares / count - mean * mean, 0) + kBatchNormEpsilon);
  }

  GP_HOST_DEVICE float normalized(float value) const { return (value - mean) * inverse_deviation; }
};

}  // namespace graphplace::replay
