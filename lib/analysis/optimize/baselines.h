#pragma once

#include "analysis/optimize/exact_evaluator.h"
#include "analysis/optimize/local_search.h"

namespace graphplace::optimize {

// The best attempt of a heuristic, with its exact figures. `method` is not SearchMethod::search.
Finalist find_baseline(SearchMethod method, const SearchSpace& space, FastEvaluator& judge,
                       LocalSearch& search);

}  // namespace graphplace::optimize
