#pragma once

#include "base/diagnostic.h"
#include "tensorflow/catalog/catalog_graph.h"

namespace graphplace::tf {

// Holds each node against its op: attributes, inputs, their types and the outputs that they name.
// Nodes with the same fault share one entry.
Diagnostics check_nodes(const CatalogGraph& typed);

}  // namespace graphplace::tf
