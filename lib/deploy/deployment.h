#pragma once

#include <vector>

#include "base/diagnostic.h"
#include "catalog/catalog.h"
#include "formats/graph_file.h"
#include "plan/plan.h"
#include "shapes/input_shapes.h"

namespace graphplace::deploy {

// Clones the step, mirrors or caches the variables, and gives each node its site. `file` has its
// calls inlined. Throws Error.
GraphFile deploy(const GraphFile& file, const Deployment& deployment, const Catalog& catalog,
                 const ShapeFlags& flags, std::vector<Diagnostic>& warnings);

}  // namespace graphplace::deploy
