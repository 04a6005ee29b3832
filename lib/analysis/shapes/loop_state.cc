#include "analysis/shapes/loop_state.h"

#include <algorithm>

namespace graphplace::shapes {
namespace {

int64_t carried_on(int64_t before, int64_t now, int64_t turns, int64_t unknown) {
  int64_t result = 0;
  const bool is_lost = before == unknown || now == unknown ||
                       __builtin_sub_overflow(now, before, &result) ||
                       __builtin_mul_overflow(result, turns, &result) ||
                       __builtin_add_overflow(result, now, &result);
  return is_lost ? unknown : result;
}

}  // namespace

LoopState join(const LoopState& a, const LoopState& b, JoinMode mode) {
  LoopState both;
  for (size_t i = 0; i < a.size(); ++i) both.push_back(join(a[i], b[i], mode));
  return both;
}

LoopState Stride::after(int64_t turns) const {
  LoopState state = now_;
  for (size_t i = 0; i < state.size(); ++i) {
    const TensorFacts& before = before_[i];
    TensorFacts& facts = state[i];
    if (!before.values || before.shape != facts.shape) facts.values.reset();
    for (size_t k = 0; facts.values && k < facts.values->size(); ++k) {
      int64_t& value = (*facts.values)[k];
      value = carried_on((*before.values)[k], value, turns, kUnknownValue);
    }
    if (facts.ranges != before.ranges) facts.ranges.clear();
    if (!facts.contents || !before.contents) continue;
    Contents contents = *facts.contents;
    contents.length = std::max(
        carried_on(before.contents->length, contents.length, turns, kUnknownDim), kUnknownDim);
    facts.contents = std::make_shared<const Contents>(std::move(contents));
  }
  return state;
}

}  // namespace graphplace::shapes
