#pragma once

#include <string>
#include <vector>

#include "graph/plan/plan.h"
#include "tensorflow/placer/placer.h"

namespace graphplace::tf {

// Tries flags, plans and clusters on each error of the plan and the placer. Those that remove it
// and cause no other become its remedies and its fix. On a very large graph, the later errors keep
// their untried advice.
void add_remedies(std::vector<Diagnostic>& errors, const PlacerInput& input,
                  const Placement& placement, const Setting& setting);

}  // namespace graphplace::tf
