#pragma once

#include <string_view>

#include "analysis/inventory.h"
#include "tensorflow/formats/graph_file.h"

namespace graphplace::tf {

MetaGraphSummary summarise_meta_graph(std::string_view meta_graph);

Inventory take_inventory(const GraphFile& file, const Catalog& catalog);

}  // namespace graphplace::tf
