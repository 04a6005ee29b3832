#pragma once

#include <vector>

#include "analysis/shapes/input_shapes.h"
#include "base/diagnostic.h"
#include "graph/plan/plan.h"
#include "tensorflow/catalog/catalog.h"
#include "tensorflow/formats/graph_file.h"

namespace graphplace::deploy {

// Clones the step, mirrors or caches the variables, and gives each node its site. `file` has its
// calls inlined. Throws Error.
GraphFile deploy(const GraphFile& file, const Deployment& deployment, const Catalog& catalog,
                 const ShapeFlags& flags, std::vector<Diagnostic>& warnings);

}  // namespace graphplace::deploy
