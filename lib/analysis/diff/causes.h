#pragma once

#include <vector>

#include "analysis/diff/diff.h"
#include "analysis/diff/matching.h"

namespace graphplace::diff {

// The nodes that changed device, each under the change at the root of its move. Sizes and folds are
// left to the caller. `diff` has its devices.
std::vector<Cause> find_causes(const Matching& matching, const Diff& diff);

}  // namespace graphplace::diff
