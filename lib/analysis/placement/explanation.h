#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "analysis/placement/colocation_edges.h"
#include "analysis/placement/reasons.h"
#include "graph/placement.h"
#include "graph/plan/plan.h"

namespace graphplace {

// Why one node is where it is.
struct Rationale {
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

  NodeId node;
  std::string reason;
  std::vector<RequestField> request;
  int64_t group_size = 1;
  std::vector<NodeId> companions;  // The first few other members of its group.
  NodeId decider;           // The member that settled the group's device; it may be the node.
  std::string decided_how;  // "requests /job:ps/task:0 (from the file)".
  std::vector<Link> chain;  // From the node to the decider.
  std::vector<RuledOut> ruled_out;
};

// The same, with all of its group and what would move it.
struct Explanation : Rationale {
  struct Move {
    DeviceId to = kNoDevice;
    std::string plan;    // JSON, tried; empty if no plan moves it there.
    int64_t others = 0;  // The other nodes that move with it.
    std::string obstacle;
  };

  std::vector<NodeId> group;
  Move move;
};

NodeNamer plain_names(const Graph& graph);

// Answers for any number of nodes after one pass over the graph. It views its arguments.
class Explainer {
 public:
  Explainer(const PlacerInput& input, const Placement& placement, NodeNamer name);

  // All but the chain.
  Rationale rationale_for(NodeId node);
  // This may search the node's whole group.
  std::vector<Link> chain(NodeId node, NodeId decider);
  // Why the node's group cannot run on that type of device.
  std::string kernel_obstacle(NodeId node, int32_t type);

 private:
  static constexpr size_t kCompanions = 3;

  struct Members {
    NodeId count = 0;
    std::array<NodeId, kCompanions + 1> first;
    // For each field of the group's request, the first variable or other resource that asks for it.
    std::array<NodeId, 5> resource_asking = {kNoNode, kNoNode, kNoNode, kNoNode, kNoNode};
  };
  // Devices that one sentence rules out, in the order of the first of each.
  using AlikeDevices = std::vector<std::vector<DeviceId>>;

  const DeviceSpec& spec_of(DeviceId device) const { return input_.cluster.spec(device); }
  const Members& members_of(NodeId node) const { return members_[placement_.groups.root[node]]; }
  bool asks_as_its_group(NodeId node, DeviceSpec::Field field) const;
  NodeId first_placed(NodeId node) const;
  NodeId requester_of(NodeId node, DeviceSpec::Field field) const;
  DeviceSpec honoured_request(NodeId node) const;
  const AlikeDevices& alike_devices(const DeviceSpec& request);
  const std::string& kernel_message(NodeId node, int32_t type, const Group* of_group);
  std::pair<std::string_view, std::string> why_not(NodeId node, DeviceId device);
  std::string why_passed_over(NodeId node, DeviceId device) const;
  void find_decider(Rationale& rationale);
  void rule_out(Rationale& rationale);

  const PlacerInput& input_;
  const Placement& placement_;
  NodeNamer name_;
  ColocationEdges colocation_edges_;
  std::vector<Members> members_;                      // By root.
  std::map<DeviceSpec, AlikeDevices> alike_devices_;  // By request.
  std::map<std::tuple<const KernelSupport*, int32_t, bool>, std::string> kernel_messages_;
};

// Without `to`, it picks the likeliest other device. `plan` gave `input` its requests.
Explanation explain(NodeId node, const PlacerInput& input, const Placement& placement,
                    const Plan& plan, const std::optional<DeviceSpec>& to);

}  // namespace graphplace
