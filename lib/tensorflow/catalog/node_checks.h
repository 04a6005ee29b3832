#pragma once

#include "base/diagnostic.h"
#include "tensorflow/catalog/typed_graph.h"

namespace graphplace {

// Holds each node against its op: attributes, inputs, their types and the outputs that they name.
// Nodes with the same fault share one entry.
Diagnostics check_nodes(const TypedGraph& typed);

}  // namespace graphplace
