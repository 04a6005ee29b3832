#pragma once

#include "replay/common/float_math.h"
#include "replay/kernel.h"

namespace graphplace::replay {

// What a pass over a row of logits has found. `total` adds up exp(logit - peak).
struct SoftmaxRow {
  float peak, inverse_total, log_total;

  GP_HOST_DEVICE SoftmaxRow(float largest, float total)
      : peak(largest), inverse_total(1 / total), log_total(math::log(total)) {}

  GP_HOST_DEVICE float log_probability(float logit) const { return logit - peak - log_total; }

  // `grown` is exp(logit - peak). Without labels, `label` is 0.
  template <Softmax::Kind kind>
  GP_HOST_DEVICE float result(float logit, float grown, float label) const {
    return kind == Softmax::Kind::log ? log_probability(logit) : grown * inverse_total - label;
  }
};

inline constexpr Softmax::Kind kLastSoftmax = Softmax::Kind::sparse_cross_entropy;

}  // namespace graphplace::replay
