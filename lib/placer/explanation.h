#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "placer/placer.h"
#include "plan/plan.h"

namespace graphplace {

// Why one node is where it is, and what would move it.
struct Explanation {
  struct RequestField {
    std::string_view name;  // "job", "replica", "task", "type" or "index".
    std::string value;
    std::string source;        // "the file", or "plan.json:4: scopes[1]".
    NodeId through = kNoNode;  // The call or colocation target that passed it on.
  };

  struct RuledOut {
    std::vector<DeviceId> devices;
    std::string_view code;  // Stable: "request", "kernel" or "order".
    std::string why;
  };

  struct Move {
    DeviceId to = kNoDevice;
    std::string plan;    // JSON, tried; empty if no plan moves it there.
    int64_t others = 0;  // The other nodes that move with it.
    std::string obstacle;
  };

  NodeId node;
  std::vector<RequestField> request;
  std::vector<NodeId> group;
  NodeId decider;           // The member that settled the group's device; it may be the node.
  std::string decided_how;  // "requests /job:ps/task:0 (from the file)".
  std::vector<Link> chain;  // From the node to the decider.
  std::vector<RuledOut> ruled_out;
  Move move;
};

// Without `to`, it picks the likeliest other device. `plan` gave `input` its requests.
Explanation explain(NodeId node, const PlacerInput& input, const Placement& placement,
                    const Plan& plan, const std::optional<DeviceSpec>& to);

}  // namespace graphplace
