#pragma once

#include <cstdint>
#include <vector>

#include "analysis/shapes/facts.h"

namespace graphplace::shapes {

// The facts of a loop's variables at the start of one turn.
using LoopState = std::vector<TensorFacts>;

LoopState join(const LoopState& a, const LoopState& b, JoinMode mode);

// Carries on the change between two turns: counters keep counting, and lists keep growing.
class Stride {
 public:
  Stride(const LoopState& before, const LoopState& now) : before_(before), now_(now) {}

  LoopState after(int64_t turns) const;

 private:
  const LoopState &before_, &now_;
};

}  // namespace graphplace::shapes
