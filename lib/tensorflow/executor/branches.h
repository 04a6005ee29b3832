#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "analysis/shapes/shapes.h"
#include "graph/steps.h"

namespace graphplace {

// For each Switch that the shapes leave open, the output that it takes. One that is not listed
// takes all of them.
using Route = std::map<NodeId, int32_t>;

struct Routes {
  std::vector<Route> tried;
  // Whether those are all the ways that the step can go. If not, `widest` holds any of them.
  bool are_all = true;
  Route widest;
};

// Switches that share a predicate go the same way, and assertions hold.
Routes find_routes(const ShapedGraph& shaped, const Step& step);

}  // namespace graphplace
