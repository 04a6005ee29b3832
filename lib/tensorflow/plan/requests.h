#pragma once

#include <optional>

#include "graph/cluster.h"
#include "graph/model.h"
#include "graph/placement.h"
#include "graph/plan/plan.h"

namespace graphplace::tf {

// Gives each node the request it would have if the graph were imported under the plan's scopes.
// Throws Error if the plan names a missing node. The result views the model.
Requests apply_plan(const Model& model, const Plan& plan, const std::optional<JobSizes>& cluster);

}  // namespace graphplace::tf
