#pragma once

#include <vector>

#include "analysis/shapes/input_shapes.h"
#include "base/diagnostic.h"
#include "graph/model.h"
#include "graph/plan/plan.h"
#include "tensorflow/catalog/catalog.h"

namespace graphplace::tf::deploy {

// Clones the step, mirrors or caches the variables, and gives each node its site. `file` has its
// calls inlined. Throws Error.
Model deploy(const Model& model, const Deployment& deployment, const Catalog& catalog,
             const ShapeOptions& flags, std::vector<Diagnostic>& warnings);

}  // namespace graphplace::tf::deploy
