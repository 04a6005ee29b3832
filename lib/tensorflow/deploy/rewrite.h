#pragma once

#include "analysis/shapes/input_shapes.h"
#include "graph/model.h"
#include "graph/model_file.h"
#include "graph/plan/plan.h"
#include "tensorflow/catalog/catalog.h"

namespace graphplace::tf {

// Applies the plan's `partition` and `deployment`; nothing if it has neither. `model` is the
// file's with its calls inlined, and must outlive the result. Of `flags`, only the inputs' shapes
// count. Throws Error for a graph that cannot be rewritten safely.
PassResult rewrite(const Model& model, const Plan& plan, const Catalog& catalog,
                   const ShapeOptions& flags);

}  // namespace graphplace::tf
