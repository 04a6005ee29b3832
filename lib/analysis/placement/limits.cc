#include "analysis/placement/limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"

namespace graphplace {
namespace {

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
              : std::ranges::find(sparse, task) != sparse.end()) &&
         (has_unit(DeviceSpec::kCpu, job.cpus) || has_unit(DeviceSpec::kGpu, job.gpus));
}

}  // namespace

std::optional<DeviceSpec::Field> first_absent_field(const DeviceSpec& request,
                                                    const Cluster& cluster) {
  DeviceSpec prefix;
  for (const DeviceSpec::Field field : DeviceSpec::kFields) {
    prefix = prefix.with(field, request[field]);
    if (std::ranges::none_of(cluster.jobs(),
                             [&](const Job& job) { return has_device(job, prefix); })) {
      return field;
    }
  }
  return std::nullopt;
}

Lack ruled_out(const TypedGraph& typed, const Group& group, int32_t type) {
  if (group.holds_host_data && type == DeviceSpec::kGpu) {
    return {"host_data", "a dataset or a list of strings stays on the CPU"};
  }
  return typed.missing_kernel(group.ruled_out_by[type], type);
}

}  // namespace graphplace
