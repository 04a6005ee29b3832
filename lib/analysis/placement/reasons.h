#pragma once

#include <string>
#include <string_view>

#include "graph/placement.h"

namespace graphplace {

struct Reason {
  std::string_view code;     // Stable; docs/reference/placement.md lists them.
  NodeId because = kNoNode;  // The other node that decided it, if one did.
};

Reason reason_for(NodeId node, const PlacerInput& input, const Placement& placement);

// The same in a few words.
std::string describe_reason(NodeId node, const PlacerInput& input, const Placement& placement);

// Whether the node runs somewhere that its own request rules out.
bool is_off_request(NodeId node, const PlacerInput& input, const Placement& placement);

}  // namespace graphplace
