#pragma once

#include <map>

#include "catalog/catalog.h"
#include "formats/graph_writer.h"
#include "graph/graph.h"

namespace graphplace {

// The type and count attributes that nodes leave out and their inputs determine. A graph that
// TensorFlow accepts has none.
std::map<NodeId, NodeEdit> implied_attrs(const Graph& graph, const Catalog& catalog);

}  // namespace graphplace
