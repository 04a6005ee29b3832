#pragma once

#include <string>
#include <variant>

#include "analysis/shapes/shapes.h"
#include "replay/kernel.h"

namespace graphplace::replay {

struct Unsupported {
  std::string reason;
};

// The kernel that a node runs, if the back ends have it.
std::variant<Task, Unsupported> describe_node(const ShapedGraph& shaped, NodeId node);

}  // namespace graphplace::replay
