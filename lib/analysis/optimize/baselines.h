#pragma once

#include "analysis/optimize/local_search.h"
#include "analysis/optimize/referee.h"

namespace graphplace::optimize {

// The best attempt of a heuristic, with its exact figures. `method` is not SearchMethod::search.
Finalist find_baseline(SearchMethod method, const Space& space, Judge& judge, LocalSearch& search);

}  // namespace graphplace::optimize
