#pragma once

#include <optional>
#include <vector>

#include "base/diagnostic.h"
#include "catalog/catalog.h"
#include "formats/graph_file.h"
#include "plan/plan.h"
#include "shapes/input_shapes.h"

namespace graphplace {

struct Rewritten {
  GraphFile file;
  std::vector<Diagnostic> warnings;
};

// Applies the plan's `partition` and `deployment`; nothing if it has neither. `model` is the
// file's with its calls inlined, and must outlive the result. Of `flags`, only the inputs' shapes
// count. Throws Error for a graph that cannot be rewritten safely.
std::optional<Rewritten> rewrite(const GraphFile& file, const Model& model, const Plan& plan,
                                 const Catalog& catalog, const ShapeFlags& flags);

}  // namespace graphplace
