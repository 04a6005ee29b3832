#pragma once

#include <vector>

#include "analysis/memory/tensor_sizes.h"
#include "graph/steps.h"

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
};

// In the order of their nodes.
std::vector<Resource> find_resources(const ShapedGraph& shaped, const TensorSizes& sizes);

// The queues and iterators that the step reads or that feed those.
std::vector<const Resource*> resources_of(const Step& step, const Graph& graph,
                                          const std::vector<Resource>& resources);

}  // namespace graphplace
