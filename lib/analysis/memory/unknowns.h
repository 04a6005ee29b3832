#pragma once

#include <vector>

#include "analysis/memory/step_memory.h"

namespace graphplace {

// The first causes of what is left out. `left_out` names what has no bound or, if `are_bounded`,
// what has only that. Flags quote the shapes in `stated`.
std::vector<UnknownSize> find_unknowns(const Holdings& holdings, const Shapes& stated,
                                       const std::set<Port>& left_out, bool are_bounded);

}  // namespace graphplace
