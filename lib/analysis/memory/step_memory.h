#pragma once

#include <map>
#include <vector>

#include "analysis/memory/memory.h"

namespace graphplace {

// A table, a queue or an iterator: like a variable, it outlives a step.
struct Resource {
  enum class Kind : uint8_t { table, queue, dataset };

  NodeId node;
  Kind kind;
  Size size;  // When full.
  // Beside its entries, the most that a hash table's empty slots can take.
  int64_t overhead = 0;
  std::vector<NodeId> users, feeders;
  std::vector<NodeId> threads;  // The feeders that threads of their own run, beside any step.
};

// What all the steps of a graph have in common.
struct Holdings {
  // Of a dataset's function, which owns nothing.
  Holdings(const PlacedGraph& graph, const TensorSizes& tensors);
  Holdings(const PlacedGraph& graph, const TensorSizes& tensors, const std::vector<Variable>& all);

  const PlacedGraph& placed;
  const TensorSizes& sizes;
  const std::vector<Variable>& variables;
  std::vector<Resource> resources;
  std::vector<bool> is_gradient;
  std::vector<DeviceMemory> residents;  // The variables and tables of each device.
  // By the op that fills a queue: what its threads hold on each device, beside any step.
  std::map<NodeId, std::vector<DeviceMemory>> runners;
};

// One run of the step, by one task. `devices` has every device of the cluster.
StepMemory count_step(const Holdings& holdings, const Step& step);

// A rough figure for what cuDNN and cuBLAS borrow on each device, indexed by DeviceId.
std::vector<int64_t> library_workspace(const Holdings& holdings, const Step& step);

}  // namespace graphplace
