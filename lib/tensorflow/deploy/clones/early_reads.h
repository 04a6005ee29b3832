#pragma once

#include <vector>

#include "tensorflow/deploy/clones/clone_layout.h"

namespace graphplace::tf::deploy {

// The writes to a variable that wait for `reader` to have read it, by a path that no clone and no
// gradient lies on. A spectral norm's vector is read so, and then replaced. Nothing else orders
// the reader's copies before them.
std::vector<NodeId> writes_after(const Roles& roles, const Cloning& cloning, NodeId reader);

}  // namespace graphplace::tf::deploy
