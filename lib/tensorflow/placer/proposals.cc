#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/placement/reasons.h"
#include "analysis/placement/trial.h"
#include "base/json/writer.h"
#include "tensorflow/placer/placer.h"

namespace graphplace::tf {
namespace {

using Field = DeviceSpec::Field;

std::string json_list(const std::set<std::string>& items) {
  std::string text;
  for (const std::string& item : items)
    text.append(text.empty() ? "" : ", ").append(json_string(item));
  return items.size() == 1 ? text : "[" + text + "]";
}

class Proposals {
 public:
  Proposals(const Diagnostic& error, const PlacerInput& input, const Placement& placement)
      : input_(input), placement_(placement), graph_(input.typed.graph()) {
    for (const std::string& name : error.nodes) members_.push_back(graph_.find(name));
    for (const NodeId node : members_) {
      if (!request(node).empty() || input.requests.nodes[node].is_malformed)
        requesters_.push_back(node);
    }
    // No request inside a function moves what the session has placed.
    if (error.cause == "placed_before_function") {
      requesters_ = members_;
      std::erase_if(requesters_,
                    [&](NodeId node) { return !is_resource_source(input.typed, node); });
    }
    steering_ = steering_nodes(input, requesters_);
    if (error.code == "no_such_device") clear_absent_devices();
    if (error.code == "colocation_conflict") clear_failed_colocations(placement.groups);
    if (error.code == "malformed_device") add_clearing("clear_devices", members_);
    if (error.code != "no_kernel" && error.code != "malformed_device") add_moves(error);
  }

  const std::vector<std::string>& plans() const { return plans_; }

 private:
  const DeviceSpec& request(NodeId node) const { return input_.requests.nodes[node].device; }

  void add_clearing(std::string_view key, std::vector<NodeId> nodes) {
    std::erase_if(nodes, [&](NodeId node) { return input_.typed.model().is_helper(node); });
    if (!nodes.empty()) plans_.push_back(clearing_plan(key, selector_of(graph_, nodes)));
  }

  void clear_absent_devices() {
    std::set<DeviceSpec> requests;
    for (const NodeId node : requesters_) requests.insert(request(node));
    std::set<std::string> absent;
    for (DeviceSpec device : requests) {
      const auto first = first_absent_field(device, input_.cluster);
      if (!first) continue;
      for (const Field field : DeviceSpec::kFields) {
        if (field > *first) device = device.without(field);
      }
      absent.insert(device.to_string());
    }
    if (!absent.empty())
      plans_.push_back(
          clearing_plan("clear_devices", fmt::format(R"({{"device": {}}})", json_list(absent))));
  }

  std::vector<NodeId> colocated(std::vector<NodeId> nodes) const {
    std::erase_if(nodes,
                  [&](NodeId node) { return input_.requests.nodes[node].colocated_with.empty(); });
    return nodes;
  }

  void clear_failed_colocations(const Groups& groups) {
    const std::set<NodeId> members(members_.begin(), members_.end());
    std::set<NodeId> ends;
    for (const Join& join : groups.joins) {
      if (!join.failed() || !members.contains(join.first)) continue;
      // The one that names the other, unless the other came first and named it.
      ends.insert(colocated({join.first}).empty() ? join.second : join.first);
    }
    add_clearing("clear_colocation", colocated({ends.begin(), ends.end()}));
    add_clearing("clear_colocation", colocated(members_));
  }

  // Where the nodes could go: they keep as much of their request as they can.
  std::vector<DeviceSpec> destinations(const Diagnostic& error) const {
    const DeviceSpec wanted = request(members_[0]);
    const std::vector<Device>& devices = input_.cluster.devices();
    const auto home = std::ranges::find_if(devices, [&](const Device& device) {
      return device.spec[Field::kJob] == wanted[Field::kJob];
    });
    const DeviceSpec host = (home != devices.end() ? *home : devices[0]).spec.host();
    const DeviceSpec cpu = DeviceSpec::first_of(DeviceSpec::kCpu),
                     gpu = DeviceSpec::first_of(DeviceSpec::kGpu);
    std::vector<DeviceSpec> result;
    if (error.code.ends_with("conflict") && !wanted.empty()) result = {wanted};
    if (error.cause == "missing_job" || error.cause == "missing_task") result = {host};
    if (error.cause == "missing_device") result = {gpu};
    result.insert(result.end(), {cpu, gpu, host.overlaid(cpu)});
    const auto has_gpu = [](const Device& device) {
      return device.spec[Field::kType] == DeviceSpec::kGpu;
    };
    if (const auto first = std::ranges::find_if(devices, has_gpu); first != devices.end())
      result.push_back(first->spec);
    return result;
  }

  // A selector by op and last name is short, and also fits the next export. It will do if the
  // other nodes that it takes in are on that device already.
  std::string steering_selector(const DeviceSpec& device) const {
    constexpr size_t kFewNames = 2;
    if (steering_.size() <= kFewNames) return selector_of(graph_, steering_);
    const Model& model = input_.typed.model();
    const auto last_name = [&](NodeId node) {
      const std::string_view name = graph_.name(node);
      return name.substr(std::min(name.rfind('/'), name.size()));
    };
    std::set<std::string, std::less<>> ops;
    std::string_view ending = last_name(steering_[0]);
    for (const NodeId node : steering_) {
      ops.emplace(model.written_op(node));
      if (last_name(node) != ending) ending = {};
    }
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (!ops.contains(model.written_op(node)) || !graph_.name(node).ends_with(ending)) continue;
      const DeviceId now = placement_.device(node);
      if (!std::ranges::binary_search(steering_, node) &&
          (now == kNoDevice || !input_.cluster.devices()[now].spec.satisfies(device))) {
        return selector_of(graph_, steering_);
      }
    }
    return fmt::format(
        R"({{"op": {}{}}})", json_list({ops.begin(), ops.end()}),
        ending.empty() ? "" : ", \"name\": " + json_string(fmt::format("*{}", ending)));
  }

  void add_moves(const Diagnostic& error) {
    for (const DeviceSpec& device : destinations(error)) {
      if (!steering_.empty()) plans_.push_back(override_plan(steering_selector(device), device));
    }
    add_clearing("clear_devices", requesters_);
    add_clearing("clear_colocation", colocated(members_));
    const std::string all = selector_of(graph_, members_);
    for (const DeviceSpec& device : destinations(error))
      plans_.push_back(override_plan(all, device, all));
  }

  const PlacerInput& input_;
  const Placement& placement_;
  const Graph& graph_;
  std::vector<NodeId> members_, requesters_, steering_;
  std::vector<std::string> plans_;
};

}  // namespace

std::vector<std::string> propose_plans(const Diagnostic& error, const PlacerInput& input,
                                       const Placement& placement) {
  return Proposals(error, input, placement).plans();
}

}  // namespace graphplace::tf
