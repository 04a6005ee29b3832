#pragma once

#include <vector>

#include "base/diagnostic.h"
#include "graph/model.h"
#include "graph/plan/plan.h"
#include "tensorflow/catalog/catalog.h"

namespace graphplace::tf::deploy {

// Splits the variables that the rules select. `file` has its calls inlined. Throws Error.
Model partition(const Model& model, const std::vector<PartitionRule>& rules, const Catalog& catalog,
                std::vector<Diagnostic>& warnings);

}  // namespace graphplace::tf::deploy
