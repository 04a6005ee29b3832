#include "analysis/placement/limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"

namespace graphplace {
namespace {

// For each attribute that keeps the node from the nearest kernels, the values that those take.
std::map<std::string, std::set<std::string>> values_with_kernels(const TypedGraph& typed,
                                                                 NodeId node,
                                                                 std::optional<int32_t> type) {
  std::map<std::string, std::set<std::string>> values;
  if (typed.definition(node) == nullptr) return values;
  size_t fewest = SIZE_MAX;
  for (const KernelDef& kernel : typed.definition(node)->kernels) {
    if (type && kernel.device != type_name(*type) && kernel.device != "DEFAULT") continue;
    if (kernel.label != typed.attr(node, kLabelAttr).string()) continue;
    std::vector<KernelDef::Constraint> broken = kernel.constraints;
    std::erase_if(broken, [&](const auto& constraint) {
      return constraint.admits(typed.attr(node, constraint.attr));
    });
    if (broken.size() < fewest) values.clear();
    fewest = std::min(fewest, broken.size());
    if (broken.size() > fewest) continue;
    for (const auto& constraint : broken)
      values[constraint.attr].insert(constraint.allowed.begin(), constraint.allowed.end());
  }
  return values;
}

bool has_device(const Job& job, const DeviceSpec& request) {
  const int32_t task = request[DeviceSpec::kTask], type = request[DeviceSpec::kType];
  // A field that is not set is below 0.
  const auto is_among = [&](DeviceSpec::Field field, int32_t count) {
    return std::max(request[field], 0) < count;
  };
  const auto has_unit = [&](int32_t own_type, int32_t count) {
    return (type == DeviceSpec::kUnset || type == own_type) && is_among(DeviceSpec::kIndex, count);
  };
  const std::vector<int32_t>& sparse = job.sparse_tasks;
  return (!request.has(DeviceSpec::kJob) || request.job() == job.name) &&
         is_among(DeviceSpec::kReplica, job.replicas) &&
         (sparse.empty() || task == DeviceSpec::kUnset
              ? is_among(DeviceSpec::kTask, job.tasks)
              : std::find(sparse.begin(), sparse.end(), task) != sparse.end()) &&
         (has_unit(DeviceSpec::kCpu, job.cpus) || has_unit(DeviceSpec::kGpu, job.gpus));
}

}  // namespace

std::optional<DeviceSpec::Field> first_absent_field(const DeviceSpec& request,
                                                    const Cluster& cluster) {
  DeviceSpec prefix;
  for (const DeviceSpec::Field field : DeviceSpec::kFields) {
    prefix = prefix.with(field, request[field]);
    if (std::none_of(cluster.jobs().begin(), cluster.jobs().end(),
                     [&](const Job& job) { return has_device(job, prefix); })) {
      return field;
    }
  }
  return std::nullopt;
}

Lack missing_kernel(const TypedGraph& typed, NodeId node, std::optional<int32_t> type) {
  const std::string where = type ? type_name(*type) : "CPU or GPU";
  const auto values = values_with_kernels(typed, node, type);
  if (values.empty()) {
    const bool is_labelled = !typed.attr(node, kLabelAttr).string().empty();
    return {"op_without_kernel", fmt::format("{} has no {} kernel",
                                             is_labelled ? typed.describe_kernel(node)
                                                         : std::string(typed.graph().op(node)),
                                             where)};
  }
  std::string choices;
  for (const auto& [attr, allowed] : values) {
    choices += fmt::format("{}{}=", choices.empty() ? "" : ", or ", attr);
    for (const std::string& value : allowed) choices += value + "|";
    choices.pop_back();
  }
  return {"dtype_without_kernel",
          fmt::format("{} has no {} kernel", typed.describe_kernel(node), where), choices};
}

Lack ruled_out(const TypedGraph& typed, const Group& group, int32_t type) {
  if (group.holds_host_data && type == DeviceSpec::kGpu) {
    return {"host_data", "a dataset or a list of strings stays on the CPU"};
  }
  return missing_kernel(typed, group.ruled_out_by[type], type);
}

}  // namespace graphplace
