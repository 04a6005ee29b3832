#include "placer/remedies.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "placer/limits.h"
#include "placer/trial.h"

namespace graphplace {
namespace {

using Field = DeviceSpec::Field;

constexpr std::string_view kPlacementCodes =
    "malformed_device no_kernel no_kernel_on_device no_such_device colocation_conflict "
    "reference_conflict";

DeviceSpec first_of(int32_t type) {
  return DeviceSpec().with(Field::kType, type).with(Field::kIndex, 0);
}

std::string json_list(const std::set<std::string>& items) {
  std::string text;
  for (const std::string& item : items)
    text.append(text.empty() ? "" : ", ").append(json_string(item));
  return items.size() == 1 ? text : "[" + text + "]";
}

// The plans worth trying for one error, the least drastic first.
class Proposals {
 public:
  Proposals(const Diagnostic& error, const PlacerInput& input, const Placement& placement)
      : input_(input), placement_(placement), graph_(input.typed.graph()) {
    for (const std::string& name : error.nodes) members_.push_back(graph_.find(name));
    for (const NodeId node : members_) {
      if (!request(node).empty() || input.requests.nodes[node].is_malformed)
        requesters_.push_back(node);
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
    const auto home = std::find_if(devices.begin(), devices.end(), [&](const Device& device) {
      return device.spec[Field::kJob] == wanted[Field::kJob];
    });
    const DeviceSpec host = (home != devices.end() ? *home : devices[0])
                                .spec.without(Field::kType)
                                .without(Field::kIndex);
    const DeviceSpec cpu = first_of(DeviceSpec::kCpu), gpu = first_of(DeviceSpec::kGpu);
    std::vector<DeviceSpec> result;
    if (error.code.ends_with("conflict") && !wanted.empty()) result = {wanted};
    if (error.cause == "missing_job" || error.cause == "missing_task") result = {host};
    if (error.cause == "missing_device") result = {gpu};
    result.insert(result.end(), {cpu, gpu, host.overlaid(cpu)});
    const auto has_gpu = [](const Device& device) {
      return device.spec[Field::kType] == DeviceSpec::kGpu;
    };
    if (const auto first = std::find_if(devices.begin(), devices.end(), has_gpu);
        first != devices.end())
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
      if (!std::binary_search(steering_.begin(), steering_.end(), node) &&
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

class Adviser {
 public:
  Adviser(const std::vector<Diagnostic>& errors, const PlacerInput& input,
          const Placement& placement, const Setting& setting)
      : errors_(errors), input_(input), placement_(placement), setting_(setting) {
    constexpr int64_t kMostNodesPlaced = 2'000'000, kMostTrials = 400;
    trials_left_ =
        std::min(kMostNodesPlaced / (input.typed.graph().size() +
                                     static_cast<int64_t>(input.cluster.devices().size())),
                 kMostTrials);
    if (!input.soft) with_soft_ = attempt({.soft = true});
  }

  void advise(size_t index, Diagnostic& error) {
    const bool soft_helps = cures(with_soft_, index);
    if (soft_helps) error.remedies.push_back({.soft = true, .text = "pass --soft"});
    const bool is_about_devices = error.code != "no_kernel" && error.code != "malformed_device";
    if (with_soft_ && !soft_helps && is_about_devices)
      error.message +=
          error.message.ends_with('?') ? " --soft does not help" : "; --soft does not help";

    if (error.code == "no_such_device" || error.cause == "gpu_only_op") add_cluster(index, error);
    const Proposals proposals(error, input_, placement_);
    for (const std::string& plan : proposals.plans()) {
      if (!cures(attempt({.plan = plan}), index)) continue;
      error.remedies.push_back(
          {.plan = plan,
           .text = fmt::format(
               "{} {}",
               setting_.has_plan_file ? "put this first in the plan:" : "pass a --plan that holds",
               plan)});
      break;
    }
    // The file's own string is better mended than dropped.
    if (error.code == "malformed_device" && !error.remedies.empty())
      error.message += "; " + error.fix;
    for (const Remedy& remedy : error.remedies) {
      error.fix =
          &remedy == error.remedies.data() ? remedy.text : error.fix + "; or " + remedy.text;
    }
  }

 private:
  std::optional<Outcome> attempt(const Remedy& change) {
    if (trials_left_ == 0) return std::nullopt;
    --trials_left_;
    try {
      return place_with(change, input_, setting_.plan);
    } catch (const Error&) {
      return std::nullopt;  // Such as a cluster past the limit.
    }
  }

  // What is left must be what the other errors describe.
  bool cures(const std::optional<Outcome>& outcome, size_t index) const {
    if (!outcome) return false;
    const std::set<std::string_view> own(errors_[index].nodes.begin(), errors_[index].nodes.end());
    return std::all_of(outcome->errors.begin(), outcome->errors.end(), [&](const Diagnostic& left) {
      const std::string& first = left.nodes[0];
      const auto is_own = [&](const std::string& node) { return own.contains(node); };
      if (std::none_of(left.nodes.begin(), left.nodes.end(), is_own)) {
        return placement_.device(input_.typed.graph().find(first)) == kNoDevice;
      }
      return std::any_of(errors_.begin(), errors_.end(), [&](const Diagnostic& other) {
        return &other != &errors_[index] && other.code == left.code && other.cause == left.cause &&
               std::count(other.nodes.begin(), other.nodes.end(), first) > 0;
      });
    });
  }

  void add_cluster(size_t index, Diagnostic& error) {
    if (!grown_) {
      std::vector<DeviceSpec> needed;
      for (NodeId node = 0; node < input_.typed.graph().size(); ++node) {
        if (placement_.groups.root[node] != node) continue;
        const Group& group = placement_.groups.of(node);
        // Soft placement needs the task, but not the device.
        needed.push_back(input_.soft ? group.request.without(Field::kType).without(Field::kIndex)
                                     : group.request);
      }
      for (NodeId node = 0; node < input_.typed.graph().size(); ++node) {
        const KernelSupport& kernels = input_.typed.kernels(node);
        if (kernels[DeviceSpec::kGpu] && !kernels[DeviceSpec::kCpu]) {
          needed.push_back(placement_.groups.of(node).request.overlaid(first_of(DeviceSpec::kGpu)));
        }
      }
      const std::vector<Job> jobs = input_.cluster.jobs_grown_for(needed);
      Remedy& remedy =
          grown_.emplace(Remedy{.cluster = cluster_json(jobs, input_.cluster.local())});
      const Job& job = jobs[0];
      if (!setting_.has_cluster_file && jobs.size() == 1 && job.name == "localhost" &&
          job.replicas * job.tasks * job.cpus == 1) {
        remedy.gpus = job.gpus;
      }
      remedy.text = remedy.gpus
                        ? fmt::format("use the smallest cluster that would do: --gpus {}", job.gpus)
                        : "use the smallest --cluster that would do: " + remedy.cluster;
      with_grown_ = attempt(remedy);
    }
    if (cures(with_grown_, index)) error.remedies.push_back(grown_.value());
  }

  const std::vector<Diagnostic>& errors_;
  const PlacerInput& input_;
  const Placement& placement_;
  const Setting& setting_;
  int64_t trials_left_ = 0;
  std::optional<Remedy> grown_;
  std::optional<Outcome> with_soft_, with_grown_;
};

}  // namespace

void add_remedies(std::vector<Diagnostic>& errors, const PlacerInput& input,
                  const Placement& placement, const Setting& setting) {
  if (errors.empty()) return;
  constexpr size_t kMostAdvised = 200;
  Adviser adviser(errors, input, placement, setting);
  for (size_t i = 0; i < std::min(errors.size(), kMostAdvised); ++i) {
    if (is_one_of(errors[i].code, kPlacementCodes)) adviser.advise(i, errors[i]);
  }
}

}  // namespace graphplace
