#pragma once

#include <string>
#include <vector>

#include "analysis/cost/machine.h"
#include "analysis/memory/placed_graph.h"
#include "graph/step.h"

namespace graphplace {

// Where each task of a job runs its own copy of a step, as --replicate has it.
class ReplicaMap {
 public:
  // A single run.
  ReplicaMap() = default;
  // Throws Error.
  ReplicaMap(const PlacedGraph& placed, const Step& step, const Machine& machine,
             const std::string& job);

  int32_t copies() const { return static_cast<int32_t>(hosts_.size()); }

  // Where a copy runs a node that the graph has on `device`.
  DeviceId device(int32_t copy, NodeId node, DeviceId device) const {
    const bool moves = copies() > 1 && machine_->host(device) == own_host_ && !is_shared_[node];
    return moves ? device - own_host_ + hosts_[copy] : device;
  }

 private:
  const Machine* machine_ = nullptr;
  DeviceId own_host_ = kNoDevice;  // Of the task that the graph names.
  std::vector<DeviceId> hosts_ = {kNoDevice};
  std::vector<bool> is_shared_;  // Without parameter servers: the variables, and what updates them.
};

}  // namespace graphplace
