#pragma once

#include <vector>

#include "graph/loops.h"

namespace graphplace::shapes {

// For each of a loop's `heads`: whether it changes by the same amount on every turn, or not at all.
// Only such a value can be carried over turns that are not followed.
std::vector<bool> have_fixed_strides(const Graph& graph, const Loops& loops, LoopId loop,
                                     const std::vector<NodeId>& heads);

}  // namespace graphplace::shapes
