#pragma once

#include <string_view>

#include "graph/model.h"

namespace graphplace {

// Adds a MetaGraph's collections, signatures and saver to the model, whose graph is built.
// Names that the graph lacks are left out: pruned graphs keep stale ones.
void read_meta_graph(std::string_view meta_graph, Model& model);

}  // namespace graphplace
