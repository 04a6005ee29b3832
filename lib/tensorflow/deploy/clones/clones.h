#pragma once

#include "tensorflow/deploy/clones/clone_layout.h"
#include "tensorflow/deploy/draft.h"

namespace graphplace::tf::deploy {

// Copies the pass under clone_0/, clone_1/... Each name outside a loop or a gradient keeps its
// meaning, through a node that puts the clones' results together. Throws Error.
void add_clones(Draft& draft, const Roles& roles, const Cloning& cloning,
                const Deployment& deployment);

// With one clone nothing is copied, but the pass still goes to the clone's device.
void mark_only_clone(Draft& draft, const Roles& roles, const Cloning& cloning);

// "clone_2/NAME".
std::string name_in_clone(int32_t clone, std::string_view name);

}  // namespace graphplace::tf::deploy
