#pragma once

#include <vector>

#include "base/diagnostic.h"
#include "graph/plan/plan.h"
#include "tensorflow/catalog/catalog.h"
#include "tensorflow/formats/graph_file.h"

namespace graphplace::deploy {

// Splits the variables that the rules select. `file` has its calls inlined. Throws Error.
GraphFile partition(const GraphFile& file, const std::vector<PartitionRule>& rules,
                    const Catalog& catalog, std::vector<Diagnostic>& warnings);

}  // namespace graphplace::deploy
