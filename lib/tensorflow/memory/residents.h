#pragma once

#include <map>
#include <set>
#include <vector>

#include "analysis/memory/step_memory.h"

// What outlives a step: variables, tables, queues and input pipelines.
namespace graphplace::tf {

// In file order. Nodes that share a name on one device are one variable.
std::vector<Variable> list_variables(const PlacedGraph& placed);

// As in v = v + 1, which cannot give a variable its first value.
bool reads_own_target(const ShapedGraph& shaped, NodeId assign);

// In the order of their nodes.
std::vector<Resource> find_resources(const ShapedGraph& shaped, const TensorSizes& sizes);

// For each dataset that an iterator is made from, what the stages of its tf.data pipeline hold when
// their buffers are full and each is making its next element.
std::map<Port, Size> dataset_buffers(const ShapedGraph& shaped, const TensorSizes& sizes,
                                     const std::set<Port>& datasets);

// What TensorFlow allocates for each string, beside its text.
inline constexpr int64_t kStringBytes = 24;

// Strings, variants and handles too, of which a shape tells little.
void size_tensors(const ShapedGraph& shaped, TensorSizes& sizes);

}  // namespace graphplace::tf
