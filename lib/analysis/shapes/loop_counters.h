#pragma once

#include <set>
#include <vector>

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

}  // namespace graphplace::shapes
