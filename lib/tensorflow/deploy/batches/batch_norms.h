#pragma once

#include <vector>

#include "tensorflow/deploy/clones/roles.h"

namespace graphplace::tf::deploy {

// Marks the nodes of each tf.nn.moments that is a batch norm's, with their gradients. Each clone
// keeps those statistics to itself; any other moments are the whole batch's.
std::vector<bool> find_batch_norm_moments(const Roles& roles);

}  // namespace graphplace::tf::deploy
