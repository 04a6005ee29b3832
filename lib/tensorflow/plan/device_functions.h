#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "graph/cluster.h"
#include "graph/model.h"
#include "graph/plan/plan.h"

namespace graphplace::tf {

// From a node and its request so far to its new request. It keeps its own round robin or loads.
using DeviceFunction = std::function<DeviceSpec(NodeId, const DeviceSpec&)>;

struct ScopeEnvironment {
  const Model& model;
  const std::optional<JobSizes>& cluster;
  std::function<DeviceSpec(NodeId)> request_of;
};

// It views its arguments. Throws Error for a missing node, or a setter that needs a cluster and has
// none.
DeviceFunction make_device_function(const Scope& scope, const ScopeEnvironment& environment);

// The setter's own count, or else the cluster's.
int32_t ps_task_count(const ReplicaSetter& setter, const std::string& place,
                      const std::optional<JobSizes>& cluster);

bool is_ps_op(const ReplicaSetter& setter, std::string_view op);

}  // namespace graphplace::tf
