#pragma once

#include <vector>

#include "analysis/shapes/shapes.h"
#include "graph/step.h"

namespace graphplace {

// The step's nodes as TensorFlow runs them on one thread: from a first-in-first-out ready queue.
// A loop's body appears once, and a branch that is known to be dead not at all.
std::vector<NodeId> schedule(const ShapedGraph& shaped, const Step& step);

}  // namespace graphplace
