#pragma once

#include <vector>

#include "tensorflow/catalog/catalog_graph.h"

namespace graphplace::tf {

// Nodes that TensorFlow keeps on the CPU for what their variant inputs hold: a list of strings
// or resources, or a dataset.
std::vector<NodeId> nodes_holding_host_data(const TypedGraph& typed);

}  // namespace graphplace::tf
