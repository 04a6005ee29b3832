#include "placer/failures.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/text.h"

namespace graphplace {
namespace {

constexpr int32_t kCpu = DeviceSpec::kCpu, kGpu = DeviceSpec::kGpu;

// The first field of the request that, with those before it, no device has.
std::optional<DeviceSpec::Field> first_absent_field(const DeviceSpec& request,
                                                    const Cluster& cluster) {
  DeviceSpec prefix;
  for (const DeviceSpec::Field field : DeviceSpec::kFields) {
    prefix = prefix.with(field, request[field]);
    if (std::none_of(cluster.devices().begin(), cluster.devices().end(),
                     [&](const Device& device) { return device.spec.satisfies(prefix); })) {
      return field;
    }
  }
  return std::nullopt;
}

}  // namespace

Failures::Failures(const PlacerInput& input, const Groups& groups)
    : input_(input), graph_(input.typed.graph()), groups_(groups), failed_(graph_.size()) {}

void Failures::add(const std::string& cause, const std::vector<NodeId>& culprits,
                   Diagnostic error) {
  const auto [entry, is_new] = index_of_cause_.try_emplace(error.code + cause, errors_.size());
  if (is_new) {
    errors_.push_back(std::move(error));
    culprits_.emplace_back();
  }
  for (const NodeId node : culprits) {
    culprits_[entry->second].push_back(node);
    failed_[groups_.root[node]] = true;
  }
}

std::string Failures::who_requests(const Join::Party& party, DeviceSpec::Field field) const {
  return fmt::format("'{}' requests {} (from {})", graph_.name(party.node),
                     party.request.to_string(), input_.requests.source(party.node, field));
}

void Failures::add_malformed_request(NodeId node) { failed_[groups_.root[node]] = true; }

void Failures::add_missing_kernel(NodeId node) {
  const std::string kernel = input_.typed.describe_kernel(node);
  const bool needs_gpu = input_.typed.kernels(node)[kGpu].has_value();
  add(kernel, {node},
      {.code = "no_kernel",
       .message = fmt::format(
           "'{}' cannot run: {} has {}", graph_.name(node), kernel,
           needs_gpu ? "only a GPU kernel, and the cluster has no GPU" : "no CPU or GPU kernel"),
       .fix = needs_gpu ? "add a GPU (--gpus 1), or export the model with an op that CPUs run"
                        : "give it attributes that a kernel takes, such as another dtype"});
}

void Failures::add_failed_join(const Join& join) {
  const bool by_edge = join.kind == Join::Kind::reference;
  const auto& [one, other] = join.parties;
  const std::string tie =
      by_edge ? fmt::format("'{}' must share a device with '{}', whose state it takes as an input",
                            graph_.name(join.second), graph_.name(join.first))
              : fmt::format("'{}' is colocated with '{}'", graph_.name(join.first),
                            graph_.name(join.second));
  const char* untie = by_edge ? "; --soft does not help"
                              : ", drop the colocation with clear_colocation, or pass --soft";
  Diagnostic error{.code = by_edge ? "reference_conflict" : "colocation_conflict"};
  std::string cause;
  if (join.outcome == Join::Outcome::request_conflict) {
    cause = one.request.to_string() + " " + other.request.to_string();
    error.message = fmt::format("{}, but {} and {}", tie, who_requests(one, join.field),
                                who_requests(other, join.field));
    error.fix = fmt::format("request one device for both{}", untie);
  } else {
    cause = input_.typed.describe_kernel(one.node) + input_.typed.describe_kernel(other.node);
    error.message = fmt::format("{}, but no device type runs both '{}', a {}, and '{}', a {}", tie,
                                graph_.name(one.node), input_.typed.describe_kernel(one.node),
                                graph_.name(other.node), input_.typed.describe_kernel(other.node));
    error.fix = fmt::format("replace one of the two ops{}", untie);
  }
  add(cause, {join.first, join.second, one.node, other.node}, std::move(error));
}

void Failures::add_unmet_request(NodeId node) {
  const Group& group = groups_.of(node);
  // Soft placement has tried without the type and index, so they are not to blame.
  const auto absent = first_absent_field(group.request, input_.cluster);
  if (absent && (!input_.soft || *absent < DeviceSpec::kType)) {
    add_missing_device(group);
  } else {
    add_wrong_device_type(group);
  }
}

void Failures::add_missing_device(const Group& group) {
  const DeviceSpec::Field field = first_absent_field(group.request, input_.cluster).value();
  const NodeId node = group.requested_by[field];
  std::vector<std::string_view> jobs;
  for (const Job& job : input_.cluster.jobs()) jobs.emplace_back(job.name);
  const std::string redirect = "or change the request with a plan's \"override\" or clear_devices";
  std::string fix = field >= DeviceSpec::kType
                        ? "pass --soft, add the device to the cluster, " + redirect
                        : "describe that task with --cluster, " + redirect + "; --soft keeps tasks";
  if (field == DeviceSpec::kJob) fix = suggest(group.request.job(), jobs, fix);
  // TPU and its kind are no misspellings.
  if (field == DeviceSpec::kType && !group.request.type().ends_with("PU")) {
    fix = suggest(group.request.type(), {"CPU", "GPU"}, fix);
  }
  add(group.request.to_string(), {node},
      {.code = "no_such_device",
       .message =
           fmt::format("{}, which the cluster lacks ({})",
                       who_requests({node, group.request}, field), input_.cluster.describe()),
       .fix = fix});
}

void Failures::add_wrong_device_type(const Group& group) {
  const int32_t missing = group.kernels[kCpu] ? kGpu : kCpu;
  const char* type = missing == kGpu ? "GPU" : "CPU";
  const NodeId limit = group.ruled_out_by[missing];
  const bool names_type = group.request[DeviceSpec::kType] == missing;
  const DeviceSpec::Field field = names_type ? DeviceSpec::kType : group.request.last_field();
  const NodeId requester = group.requested_by[field];

  const std::string kernel = input_.typed.describe_kernel(limit);
  const std::string lack = group.holds_host_data && missing == kGpu
                               ? "a dataset or a list of strings stays on the CPU"
                               : fmt::format("{} has no {} kernel", kernel, type);
  const std::string through =
      limit == requester ? ""
                         : fmt::format("it shares a device with '{}', and ", graph_.name(limit));
  add(lack, {requester, limit},
      {.code = "no_kernel_on_device",
       .message = fmt::format("{}, but {}{}", who_requests({requester, group.request}, field),
                              through, lack),
       .fix = names_type && !input_.soft
                  ? fmt::format("pass --soft, or move it with a plan's \"override\": \"/{}:0\"",
                                missing == kGpu ? "cpu" : "gpu")
                  : fmt::format("request a task that has a {}", missing == kGpu ? "CPU" : "GPU")});
}

std::vector<Diagnostic> Failures::errors() && {
  std::unordered_map<NodeId, std::vector<NodeId>> members;
  for (NodeId node = 0; node < graph_.size(); ++node) {
    if (affects(node)) members[groups_.root[node]].push_back(node);
  }
  for (size_t i = 0; i < errors_.size(); ++i) {
    std::unordered_set<NodeId> named, roots;
    const auto name = [&](NodeId node) {
      if (named.insert(node).second) errors_[i].nodes.emplace_back(graph_.name(node));
    };
    for (const NodeId node : culprits_[i]) name(node);
    for (const NodeId node : culprits_[i]) {
      if (!roots.insert(groups_.root[node]).second) continue;
      for (const NodeId member : members[groups_.root[node]]) name(member);
    }
  }
  return std::move(errors_);
}

}  // namespace graphplace
