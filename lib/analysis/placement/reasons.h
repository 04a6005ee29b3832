#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "graph/placement.h"

// Why a node is on its device or off another, in the words that errors, warnings and explanations
// share.
namespace graphplace {

struct Reason {
  std::string_view code;     // Stable; docs/reference/placement.md lists them.
  NodeId because = kNoNode;  // The other node that decided it, if one did.
};

// How a text mentions a node. The page puts a link where a terminal has the name.
using NodeNamer = std::function<std::string(NodeId)>;

Reason reason_for(NodeId node, const PlacerInput& input, const Placement& placement);

// The same in a few words.
std::string describe_reason(NodeId node, const PlacerInput& input, const Placement& placement,
                            const NodeNamer& name = {});

// Who made the node ask for `request`: "the file", or a scope of the plan.
std::string request_source(NodeId node, const DeviceSpec& request, const Requests& requests);
// Whether the node runs somewhere that its own request rules out.
bool is_off_request(NodeId node, const PlacerInput& input, const Placement& placement);

// The first field of the request that, with those before it, no device has.
std::optional<DeviceSpec::Field> first_absent_field(const DeviceSpec& request,
                                                    const Cluster& cluster);

// Why the member that rules the type out for its group has no kernel for it.
MissingKernel ruled_out(const TypedGraph& typed, const Group& group, int32_t type);

}  // namespace graphplace
