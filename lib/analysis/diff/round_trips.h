#pragma once

#include <vector>

#include "analysis/diff/snapshot.h"

namespace graphplace::diff {

// The nodes on a CPU that get data from a GPU's kernel and hand data on to one, with only other
// CPU kernels and views between.
std::vector<NodeId> find_round_trips(const Source& source, const std::vector<bool>& is_kernel);

}  // namespace graphplace::diff
