#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "analysis/shapes/facts.h"
#include "graph/loops.h"
#include "graph/typed_graph.h"

namespace graphplace::shapes {

// What decides whether a loop's values can be carried over turns that are not followed.
struct LoopCounters {
  // For each head: whether it changes by the same amount on every turn, or not at all.
  std::vector<bool> has_fixed_stride;
  // Integers that follow a counter in jumps, such as i % 100.
  std::set<NodeId> nonlinear;
};

LoopCounters find_counters(const TypedGraph& typed, const Loops& loops, LoopId loop,
                           const std::vector<NodeId>& heads);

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
