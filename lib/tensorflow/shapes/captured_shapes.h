#pragma once

#include <map>

#include "analysis/shapes/shapes.h"

namespace graphplace::shapes {

// For captured variables of open shape: what their reads and writes add to it, if anything.
std::map<NodeId, Shape> narrow_captured_shapes(const ShapedGraph& shaped);

}  // namespace graphplace::shapes
