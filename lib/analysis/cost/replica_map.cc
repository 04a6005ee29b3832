#include "analysis/cost/replica_map.h"

#include "analysis/memory/step_memory.h"
#include "analysis/memory/variables.h"
#include "graph/placement.h"

namespace graphplace {
namespace {

std::vector<bool> shared_nodes(const PlacedGraph& placed, const std::string& job) {
  const Graph& graph = placed.graph();
  std::vector<bool> is_shared(graph.size());
  const std::vector<NodeId> variables =
      shared_variables(placed.cluster(), placed.typed().framework().list_variables(placed), job);
  if (variables.empty()) return is_shared;
  for (const NodeId variable : variables) is_shared[variable] = true;
  for (const NodeId node : graph.order()) {
    const auto inputs = graph.data_inputs(node);
    for (int32_t input = 0; input < static_cast<int32_t>(inputs.size()); ++input) {
      if (is_shared[inputs[input].node] && placed.typed().is_binding_edge(node, input))
        is_shared[node] = true;
    }
  }
  return is_shared;
}

}  // namespace

ReplicaMap::ReplicaMap(const PlacedGraph& placed, const Step& step, const Machine& machine,
                       const std::string& job)
    : machine_(&machine) {
  const std::vector<DeviceSpec> tasks = tasks_to_replicate(placed, step, job);
  if (tasks.size() != 1 || step.is_maintenance()) return;
  hosts_ = first_devices(placed.cluster(), job);
  for (const DeviceId host : hosts_) {
    if (placed.cluster().devices()[host].spec.host() == tasks[0]) own_host_ = host;
  }
  is_shared_ = shared_nodes(placed, job);
}

}  // namespace graphplace
