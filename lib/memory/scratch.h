#pragma once

#include <cstdint>
#include <optional>

#include "shapes/shapes.h"

namespace graphplace {

// What the node's CPU kernel holds only while it runs, for the kernels where that is large.
std::optional<int64_t> cpu_scratch_bytes(const ShapedGraph& shaped, NodeId node);

}  // namespace graphplace
