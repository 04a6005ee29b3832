#pragma once

#include <vector>

#include "tensorflow/deploy/clones/clone_layout.h"

namespace graphplace::tf::deploy {

// Backpropagation is linear, so the clones' parts of a gradient can be added up at its end. Whether
// this node turns parts of a sum into parts of a sum. `inputs` are the spreads of its data inputs.
bool passes_sum_on(const Roles& roles, NodeId node, const std::vector<CloneLayout>& inputs);

}  // namespace graphplace::tf::deploy
