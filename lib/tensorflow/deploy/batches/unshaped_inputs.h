#pragma once

#include <string>
#include <vector>

#include "tensorflow/deploy/clones/clone_layout.h"

namespace graphplace::tf::deploy {

// Every clone gets a placeholder of unknown rank whole. Throws Error if one may be a batch, as
// labels are, and warns of the others.
void review_unshaped_inputs(const Roles& roles, const BatchInputs& inputs, const Cloning& cloning,
                            const std::string& place, std::vector<Diagnostic>& warnings);

}  // namespace graphplace::tf::deploy
