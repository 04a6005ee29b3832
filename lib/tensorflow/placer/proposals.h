#pragma once

#include <string>
#include <vector>

#include "tensorflow/placer/placer.h"

namespace graphplace::tf {

// The plans worth trying for a placement error, as JSON, the least drastic first.
std::vector<std::string> propose_plans(const Diagnostic& error, const PlacerInput& input,
                                       const Placement& placement);

}  // namespace graphplace::tf
