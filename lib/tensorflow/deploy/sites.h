#pragma once

#include <vector>

#include "base/diagnostic.h"
#include "graph/plan/plan.h"
#include "tensorflow/deploy/clones/roles.h"
#include "tensorflow/deploy/draft.h"

namespace graphplace::tf::deploy {

// Says of each node whether it runs on its clone's device, with the variables or on the host, such
// that the result can be placed with soft placement off.
void assign_sites(Draft& draft, const TypedGraph& typed, const Deployment& deployment,
                  std::vector<Diagnostic>& warnings);

}  // namespace graphplace::tf::deploy
