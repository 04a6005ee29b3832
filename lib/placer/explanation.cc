#include "placer/explanation.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/error.h"
#include "placer/limits.h"
#include "placer/reasons.h"
#include "placer/ties.h"
#include "placer/trial.h"

namespace graphplace {
namespace {

using Field = DeviceSpec::Field;
constexpr std::array<std::string_view, 5> kFieldNames = {"job", "replica", "task", "type", "index"};

std::string field_value(const DeviceSpec& spec, Field field) {
  if (field == Field::kJob) return std::string(spec.job());
  return field == Field::kType ? std::string(spec.type()) : std::to_string(spec[field]);
}

class Explainer {
 public:
  Explainer(NodeId node, const PlacerInput& input, const Placement& placement, const Plan& plan)
      : node_(node),
        input_(input),
        graph_(input.typed.graph()),
        devices_(input.cluster.devices()),
        placement_(placement),
        plan_(plan),
        group_(placement.groups.of(node)),
        device_(placement.device(node)),
        result_{node} {}

  Explanation run(const std::optional<DeviceSpec>& to) && {
    list_request();
    for (NodeId member = 0; member < graph_.size(); ++member) {
      if (placement_.groups.root[member] == placement_.groups.root[node_])
        result_.group.push_back(member);
    }
    find_decider();
    result_.chain =
        Ties(input_.typed, input_.requests, placement_.groups).chain(node_, result_.decider);
    for (DeviceId device = 0; device < static_cast<DeviceId>(devices_.size()); ++device) {
      if (device != device_) rule_out(device);
    }
    find_move(to);
    return std::move(result_);
  }

 private:
  int32_t type_of(DeviceId device) const { return devices_[device].spec[Field::kType]; }

  NodeId first_placed() const {
    const Decision& decision = placement_.nodes[node_];
    return decision.basis == Decision::Basis::with_group ? decision.because : node_;
  }

  void list_request() {
    const Request& request = input_.requests.nodes[node_];
    for (const Field field : DeviceSpec::kFields) {
      if (!request.device.has(field)) continue;
      result_.request.push_back(
          {kFieldNames[field], field_value(request.device, field),
           input_.requests.source(node_, field),
           request.from_leader[field] ? request.leader : request.inherited_from});
    }
  }

  // The part of the group's request that held.
  DeviceSpec honoured_request() const {
    if (!placement_.nodes[node_].softened) return group_.request;
    const DeviceSpec task = group_.request.host();
    return devices_[device_].spec.satisfies(group_.resource) ? task.overlaid(group_.resource)
                                                             : task;
  }

  // Of the members that ask for it, a variable or other resource outranks the rest.
  NodeId requester_of(Field field) const {
    const auto asks = [&](NodeId member) {
      return input_.requests.nodes[member].device[field] == group_.request[field];
    };
    for (const NodeId member : result_.group) {
      if (is_resource_source(input_.typed, member) && asks(member)) return member;
    }
    return asks(node_) ? node_ : group_.requested_by[field];
  }

  void find_decider() {
    const DeviceSpec request = honoured_request();
    const bool gpu_is_open =
        std::any_of(devices_.begin(), devices_.end(), [&](const Device& device) {
          return device.spec[Field::kType] == DeviceSpec::kGpu && device.spec.satisfies(request);
        });
    if (gpu_is_open && !group_.kernels[DeviceSpec::kGpu]) {
      result_.decider = group_.ruled_out_by[DeviceSpec::kGpu];
      result_.decided_how = "cannot run on a GPU";
    } else if (!request.empty()) {
      result_.decider = requester_of(request.last_field());
      result_.decided_how = fmt::format(
          "requests {} (from {})", input_.requests.nodes[result_.decider].device.to_string(),
          input_.requests.source(result_.decider, request.last_field()));
    } else {
      result_.decider = first_placed();
      result_.decided_how =
          "is placed first: " + describe_reason(result_.decider, input_, placement_);
    }
  }

  std::string kernel_obstacle(int32_t type) const {
    const NodeId limit = group_.ruled_out_by[type];
    const std::string lack = ruled_out(input_.typed, group_, type).text();
    return limit == node_ ? lack
                          : fmt::format("'{}' is in its group, and {}", graph_.name(limit), lack);
  }

  std::pair<std::string_view, std::string> why_not(DeviceId device) const {
    const DeviceSpec request = honoured_request();
    const int32_t type = type_of(device);
    if (const auto field = request.conflict(devices_[device].spec)) {
      const NodeId requester = requester_of(*field);
      return {"request",
              fmt::format("{} {} {}",
                          requester == node_ ? "it requests"
                                             : fmt::format("'{}' requests", graph_.name(requester)),
                          kFieldNames[*field], field_value(request, *field))};
    }
    if (!group_.kernels[type]) return {"kernel", kernel_obstacle(type)};
    if (!input_.typed.kernels(node_)[type] && !input_.typed.lacks_deciding_attr(node_)) {
      return {"kernel", missing_kernel(input_.typed, node_, type).text()};
    }
    if (device_ == kNoDevice) return {"order", "possible, once the errors are mended"};
    const Decision& decision = placement_.nodes[first_placed()];
    if (decision.basis != Decision::Basis::first_candidate) {
      return {"order", fmt::format("possible, but {} stays beside '{}'",
                                   first_placed() == node_ ? "it" : "its group",
                                   graph_.name(decision.because))};
    }
    const char* first =
        type != type_of(device_)
            ? (type == DeviceSpec::kCpu ? "a GPU is preferred" : "its CPU kernel has priority")
        : devices_[device].is_local != devices_[device_].is_local
            ? "a local device is preferred"
            : "devices are tried in order of name";
    return {"order", fmt::format("possible, but {}", first)};
  }

  void rule_out(DeviceId device) {
    const auto [code, why] = why_not(device);
    std::vector<Explanation::RuledOut>& entries = result_.ruled_out;
    auto same = entries.begin();
    while (same != entries.end() && same->why != why) ++same;
    if (same == entries.end()) same = entries.insert(same, {{}, code, why});
    same->devices.push_back(device);
  }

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
    std::stable_sort(ids.begin(), ids.end(),
                     [&](DeviceId a, DeviceId b) { return rank(a) < rank(b); });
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
    for (const NodeId member : result_.group) {
      const Request& request = input_.requests.nodes[member];
      if (!request.device.empty()) holders.push_back(member);
      if (!request.colocated_with.empty() && !input_.typed.model().is_helper(member))
        tied.push_back(member);
    }
    const std::string itself = selector_of(graph_, {node_});
    std::vector<std::string> plans;
    for (const std::vector<NodeId>& nodes :
         {std::vector{node_}, std::vector{result_.decider}, holders, result_.group}) {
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
    Explanation::Move& move = result_.move;
    const std::vector<DeviceId> candidates = destinations(wanted);
    if (candidates.empty()) {
      move.obstacle = "the cluster has no other device";
      return;
    }
    move.to = candidates[0];
    const int32_t type = type_of(move.to);
    if (move.to == device_) {
      move.obstacle = "it is there already";
    } else if (!input_.typed.kernels(node_)[type]) {
      move.obstacle = missing_kernel(input_.typed, node_, type).text();
    } else {
      const std::vector<std::string> plans = plans_for(move.to);
      if (std::any_of(plans.begin(), plans.end(),
                      [&](const std::string& plan) { return try_move(plan); }))
        return;
      move.obstacle = !group_.kernels[type]
                          ? kernel_obstacle(type)
                          : "each plan that was tried leaves it, or leaves a node unplaced";
    }
  }

  bool try_move(const std::string& plan) {
    const Outcome outcome = place_with({.plan = plan}, input_, plan_);
    if (outcome.devices[node_] != result_.move.to) return false;
    int64_t others = 0;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (outcome.devices[node] == placement_.device(node)) continue;
      if (outcome.devices[node] == kNoDevice) return false;
      if (node != node_) ++others;
    }
    result_.move = {result_.move.to, plan, others};
    return true;
  }

  NodeId node_;
  const PlacerInput& input_;
  const Graph& graph_;
  const std::vector<Device>& devices_;
  const Placement& placement_;
  const Plan& plan_;
  const Group& group_;
  DeviceId device_;
  Explanation result_;
};

}  // namespace

Explanation explain(NodeId node, const PlacerInput& input, const Placement& placement,
                    const Plan& plan, const std::optional<DeviceSpec>& to) {
  return Explainer(node, input, placement, plan).run(to);
}

}  // namespace graphplace
