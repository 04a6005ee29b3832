#pragma once

#include <vector>

#include "analysis/diff/snapshot.h"
#include "graph/model.h"

namespace graphplace::tf {

// One for each variable, in file order. The keys are those that the graph's restore and save ops
// name, or if it has none the names that a default Saver would use. Calls must be inlined.
std::vector<CheckpointEntry> checkpoint_entries(const Model& model);

// One for each tensor that the main saver writes of any other resource, such as a mutable table.
std::vector<CheckpointEntry> saved_resources(const Model& model);

}  // namespace graphplace::tf
