#pragma once

#include <vector>

#include "base/diagnostic.h"
#include "tensorflow/placer/placer.h"

namespace graphplace::tf {

// One for each request that soft placement dropped, by cause, and one for the colocations that it
// ignored.
std::vector<Diagnostic> soft_warnings(const PlacerInput& input, const Placement& placement);

}  // namespace graphplace::tf
