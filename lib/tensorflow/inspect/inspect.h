#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/inventory.h"
#include "graph/dtype.h"
#include "graph/shape.h"
#include "tensorflow/formats/graph_file.h"

namespace graphplace::tf {

MetaGraphSummary summarise_meta_graph(std::string_view meta_graph);

Inventory take_inventory(const GraphFile& file, const Catalog& catalog);

}  // namespace graphplace::tf
