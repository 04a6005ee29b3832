// What would move a node, found by trial placements.
#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "analysis/placement/explanation.h"
#include "analysis/placement/trial.h"
#include "graphplace/error.h"

namespace graphplace {
namespace {

using Field = DeviceSpec::Field;

class Mover {
 public:
  Mover(const Explanation& explanation, Explainer& explainer, const PlacerInput& input,
        const Placement& placement, const Plan& plan)
      : node_(explanation.node),
        decider_(explanation.decider),
        members_(explanation.group),
        explainer_(explainer),
        input_(input),
        graph_(input.typed.graph()),
        devices_(input.cluster.devices()),
        placement_(placement),
        plan_(plan),
        group_(placement.groups.of(node_)),
        device_(placement.device(node_)) {}

  Explanation::Move run(const std::optional<DeviceSpec>& to) && {
    find_move(to);
    return std::move(move_);
  }

 private:
  int32_t type_of(DeviceId device) const { return devices_[device].spec[Field::kType]; }

  // Those that it has a kernel for come first, then GPUs, then the nearest.
  std::vector<DeviceId> destinations(const std::optional<DeviceSpec>& to) const {
    std::vector<DeviceId> ids;
    for (DeviceId id = 0; id < static_cast<DeviceId>(devices_.size()); ++id) {
      if (to ? devices_[id].spec.satisfies(*to) : id != device_) ids.push_back(id);
    }
    if (to && ids.empty()) {
      throw Error(
          "--to",
          fmt::format("the cluster has no {} ({})", to->to_string(), input_.cluster.describe()),
          "name one of its devices");
    }
    const DeviceSpec here = device_ == kNoDevice ? group_.request : devices_[device_].spec;
    const auto rank = [&](DeviceId id) {
      const DeviceSpec& spec = devices_[id].spec;
      return std::tuple(id == device_, !input_.typed.kernels(node_)[type_of(id)],
                        !group_.kernels[type_of(id)], spec[Field::kJob] != here[Field::kJob],
                        type_of(id) != DeviceSpec::kGpu, spec[Field::kTask] != here[Field::kTask]);
    };
    std::ranges::stable_sort(ids, [&](DeviceId a, DeviceId b) { return rank(a) < rank(b); });
    return ids;
  }

  // The node alone; then whatever holds its group; then the node, freed of its colocations.
  std::vector<std::string> plans_for(DeviceId to) const {
    DeviceSpec device = devices_[to].spec;
    const bool one_task =
        devices_.front().spec.conflict(devices_.back().spec).value_or(Field::kType) >= Field::kType;
    for (const Field field : {Field::kJob, Field::kReplica, Field::kTask}) {
      const bool is_needed =
          field == Field::kReplica ? device[field] != 0 || group_.request[field] > 0 : !one_task;
      if (!is_needed && (!group_.request.has(field) || group_.request[field] == device[field]))
        device = device.without(field);
    }
    std::vector<NodeId> holders = {node_}, tied;
    for (const NodeId member : members_) {
      const Request& request = input_.requests.nodes[member];
      if (!request.device.empty()) holders.push_back(member);
      if (!request.colocated_with.empty() && !input_.typed.model().is_helper(member))
        tied.push_back(member);
    }
    const std::string itself = selector_of(graph_, {node_});
    std::vector<std::string> plans;
    for (const std::vector<NodeId>& nodes :
         {std::vector{node_}, std::vector{decider_}, holders, members_}) {
      const std::vector<NodeId> steering = steering_nodes(input_, nodes);
      if (!steering.empty()) plans.push_back(override_plan(selector_of(graph_, steering), device));
    }
    if (!tied.empty()) {
      plans.push_back(override_plan(itself, device, itself));
      plans.push_back(override_plan(itself, device, selector_of(graph_, tied)));
    }
    plans.erase(std::unique(plans.begin(), plans.end()), plans.end());
    return plans;
  }

  void find_move(const std::optional<DeviceSpec>& wanted) {
    const std::vector<DeviceId> candidates = destinations(wanted);
    if (candidates.empty()) {
      move_.obstacle = "the cluster has no other device";
      return;
    }
    move_.to = candidates[0];
    const int32_t type = type_of(move_.to);
    if (move_.to == device_) {
      move_.obstacle = "it is there already";
    } else if (!input_.typed.kernels(node_)[type]) {
      move_.obstacle = input_.typed.missing_kernel(node_, type).text();
    } else {
      const std::vector<std::string> plans = plans_for(move_.to);
      if (std::ranges::any_of(plans, [&](const std::string& plan) { return try_move(plan); }))
        return;
      move_.obstacle = !group_.kernels[type]
                           ? explainer_.kernel_obstacle(node_, type)
                           : "each plan that was tried leaves it, or leaves a node unplaced";
    }
  }

  bool try_move(const std::string& plan) {
    const Outcome outcome = place_with({.plan = plan}, input_, plan_);
    if (outcome.devices[node_] != move_.to) return false;
    int64_t others = 0;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (outcome.devices[node] == placement_.device(node)) continue;
      if (outcome.devices[node] == kNoDevice) return false;
      if (node != node_) ++others;
    }
    move_ = {move_.to, plan, others};
    return true;
  }

  NodeId node_, decider_;
  const std::vector<NodeId>& members_;
  Explainer& explainer_;
  const PlacerInput& input_;
  const Graph& graph_;
  const std::vector<Device>& devices_;
  const Placement& placement_;
  const Plan& plan_;
  const Group& group_;
  DeviceId device_;
  Explanation::Move move_;
};

}  // namespace

Explanation explain(NodeId node, const PlacerInput& input, const Placement& placement,
                    const Plan& plan, const std::optional<DeviceSpec>& to) {
  const Graph& graph = input.typed.graph();
  Explainer explainer(input, placement, plain_names(graph));
  Explanation result{explainer.grounds_for(node)};
  result.chain = explainer.chain(node, result.decider);
  for (NodeId member = 0; member < graph.size(); ++member) {
    if (placement.groups.root[member] == placement.groups.root[node])
      result.group.push_back(member);
  }
  result.move = Mover(result, explainer, input, placement, plan).run(to);
  return result;
}

}  // namespace graphplace
