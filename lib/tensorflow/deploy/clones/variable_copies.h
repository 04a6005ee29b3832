#pragma once

#include "graph/plan/plan.h"
#include "tensorflow/deploy/clones/roles.h"
#include "tensorflow/deploy/draft.h"
#include "tensorflow/passes/growth.h"

namespace graphplace::tf::deploy {

// Gives each clone its own copy of the variables that it reads, and of their slots. Throws Error.
void mirror_variables(Draft& draft, const TypedGraph& typed, const Deployment& deployment);

// Lets the clones share one read of each variable, on the worker.
void cache_variables(Draft& draft, const TypedGraph& typed);

// About what mirror_variables() will add for each clone, judged before the graph is cloned.
Growth growth_of_mirror(const Graph& graph, const std::vector<bool>& is_cloned);

}  // namespace graphplace::tf::deploy
