#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/placement/reasons.h"
#include "analysis/placement/trial.h"
#include "base/text.h"
#include "graphplace/error.h"
#include "tensorflow/placer/placer.h"

namespace graphplace::tf {
namespace {

constexpr std::string_view kPlacementCodes =
    "malformed_device no_kernel no_kernel_on_device no_such_device colocation_conflict "
    "reference_conflict";

// The errors that are left after a change; nothing if it could not be tried.
using ErrorsLeft = std::optional<std::vector<Diagnostic>>;

class Adviser {
 public:
  Adviser(const std::vector<Diagnostic>& errors, const PlacerInput& input,
          const Placement& placement, const Setting& setting)
      : errors_(errors), input_(input), placement_(placement), setting_(setting) {
    constexpr int64_t kMostNodesPlaced = 2'000'000, kMostTrials = 400;
    trials_left_ = std::min(
        kMostNodesPlaced / (input.typed.graph().size() + std::ssize(input.cluster.devices())),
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
    for (const std::string& plan : propose_plans(error, input_, placement_)) {
      if (!cures(attempt({.plan = plan}), index)) continue;
      const char* how =
          setting_.has_plan_file ? "put this first in the plan: " : "pass a --plan that holds ";
      error.remedies.push_back({.plan = plan, .text = how + plan});
      break;
    }
    // A scope that asks for the wrong device is better corrected than overridden.
    error.advice = scope_to_correct(error);
    // The file's own string is better fixed than dropped.
    if (error.code == "malformed_device" && !error.remedies.empty())
      error.message += "; " + error.fix;
    for (const Remedy& remedy : error.remedies) {
      error.fix =
          &remedy == error.remedies.data() ? remedy.text : error.fix + "; or " + remedy.text;
    }
    if (!error.advice.empty()) error.fix += "; or " + error.advice;
  }

 private:
  std::string scope_to_correct(const Diagnostic& error) const {
    if (error.code != "no_such_device" || error.remedies.empty()) return {};
    const NodeId node = input_.typed.graph().find(error.nodes[0]);
    const Request& request = input_.requests.nodes[node];
    const auto field = first_absent_field(request.device, input_.cluster);
    if (!field || request.set_by[*field] == Request::kFile) return {};
    return "name a device that exists in " + input_.requests.source(node, *field);
  }

  ErrorsLeft attempt(const Remedy& change) {
    if (trials_left_ == 0) return std::nullopt;
    --trials_left_;
    try {
      return place_with(change, input_, setting_.plan).errors;
    } catch (const Error&) {
      return std::nullopt;  // Such as a cluster past the limit.
    }
  }

  // What is left must be what the other errors describe.
  bool cures(const ErrorsLeft& errors_left, size_t index) const {
    if (!errors_left) return false;
    const std::set<std::string_view> own(errors_[index].nodes.begin(), errors_[index].nodes.end());
    return std::ranges::all_of(*errors_left, [&](const Diagnostic& left) {
      const std::string& first = left.nodes[0];
      const auto is_own = [&](const std::string& node) { return own.contains(node); };
      if (std::ranges::none_of(left.nodes, is_own)) {
        return placement_.device(input_.typed.graph().find(first)) == kNoDevice;
      }
      return std::ranges::any_of(errors_, [&](const Diagnostic& other) {
        return &other != &errors_[index] && other.code == left.code && other.cause == left.cause &&
               std::ranges::count(other.nodes, first) > 0;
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
        needed.push_back(input_.is_soft(node) ? group.request.host() : group.request);
      }
      for (NodeId node = 0; node < input_.typed.graph().size(); ++node) {
        const KernelSupport& kernels = input_.typed.kernels(node);
        if (kernels[DeviceSpec::kGpu] && !kernels[DeviceSpec::kCpu]) {
          needed.push_back(
              placement_.groups.of(node).request.overlaid(DeviceSpec::first_of(DeviceSpec::kGpu)));
        }
      }
      const std::vector<Job> jobs = input_.cluster.jobs_grown_for(needed);
      Remedy& remedy = grown_.emplace(
          Remedy{.cluster = cluster_json(jobs, input_.cluster.local(), input_.cluster.hardware())});
      const Job& job = jobs[0];
      if (!setting_.has_cluster_file && jobs.size() == 1 && job.name == kOneHost &&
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
  ErrorsLeft with_soft_, with_grown_;
};

}  // namespace

void add_remedies(std::vector<Diagnostic>& errors, const PlacerInput& input,
                  const Placement& placement, const Setting& setting) {
  const auto is_about_placement = [](const Diagnostic& error) {
    return is_one_of(error.code, kPlacementCodes);
  };
  if (std::ranges::none_of(errors, is_about_placement)) return;
  constexpr size_t kMostAdvised = 200;
  Adviser adviser(errors, input, placement, setting);
  for (size_t i = 0; i < std::min(errors.size(), kMostAdvised); ++i) {
    if (is_about_placement(errors[i])) adviser.advise(i, errors[i]);
  }
}

}  // namespace graphplace::tf
