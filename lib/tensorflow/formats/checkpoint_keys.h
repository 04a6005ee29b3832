#pragma once

#include <string>
#include <vector>

#include "graph/model.h"

namespace graphplace {

// What a restore expects to find for one variable.
struct CheckpointEntry {
  NodeId node = kNoNode;
  std::string key;  // Empty if the graph has a saver, and it leaves the variable out.
  DType dtype = DType::unknown;
  Shape shape;
  Shape whole;  // Of the tensor under that key, if the variable is a slice of it.
};

// One for each variable, in file order. The keys are those that the graph's restore and save ops
// name, or if it has none the names that a default Saver would use. Calls must be inlined.
std::vector<CheckpointEntry> checkpoint_entries(const Model& model);

// One for each tensor that the main saver writes of any other resource, such as a mutable table.
std::vector<CheckpointEntry> saved_resources(const Model& model);

}  // namespace graphplace
