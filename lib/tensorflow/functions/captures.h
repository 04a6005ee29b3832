#pragma once

#include <optional>

#include "graph/model.h"
#include "tensorflow/catalog/catalog.h"

namespace graphplace::tf::functions {

// A traced function takes its variables as handles, and in a trace its inputs are `_Arg` nodes.
// Gives the model with a VarHandleOp or a Placeholder in the place of each, under the same numbers.
// Nothing if it has none.
std::optional<Model> declare_captures(const Model& model, const Catalog& catalog);

}  // namespace graphplace::tf::functions
