#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "analysis/shapes/facts.h"
#include "graph/loops.h"
#include "graph/typed_graph.h"

namespace graphplace::shapes {

// What decides whether a loop's values can be carried over iterations that are not followed.
struct LoopCounters {
  // For each head: whether it changes by the same amount on every iteration, or not at all.
  std::vector<bool> has_fixed_stride;
  // Integers that follow a counter in jumps, such as i % 100.
  std::set<NodeId> nonlinear;
};

LoopCounters find_counters(const TypedGraph& typed, const Loops& loops, LoopId loop,
                           const std::vector<NodeId>& heads);

// The facts of a loop's variables at the start of one iteration.
using LoopState = std::vector<TensorFacts>;

LoopState join(const LoopState& a, const LoopState& b, JoinMode mode);

// Carries on the change between two iterations for `iterations` more: counters keep counting, and
// lists keep growing.
LoopState extrapolate(const LoopState& earlier, LoopState state, int64_t iterations);

// A loop's members, split at its Switches.
struct LoopParts {
  std::vector<NodeId> heads;
  std::vector<Loop::Member> test, body, exits;
  bool uses_store = false;  // Or a loop inside it does.
};

// Indexed by LoopId.
std::vector<LoopParts> split_loops(const Graph& graph, const Loops& loops);

}  // namespace graphplace::shapes
