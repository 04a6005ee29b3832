#pragma once

#include <span>
#include <vector>

#include "analysis/optimize/exact_evaluator.h"
#include "analysis/optimize/fast_evaluator.h"
#include "analysis/optimize/local_search.h"

// The heuristics that the search starts from, and is shown beside. Each gives several attempts.
namespace graphplace::optimize {

// What each unit holds at the peak, with everything on one device.
std::vector<double> unit_memory(const SearchSpace& space, FastEvaluator& evaluator);

// Consecutive layers on each of `devices`, balanced by time, by memory or by both, and cut where
// little crosses.
std::vector<Assignment> layer_splits(const SearchSpace& space, FastEvaluator& evaluator,
                                     std::span<const DeviceId> devices);

// Memory-aware earliest task first, after Baechi's m-ETF: as each forward kernel becomes ready, its
// layer goes to the device that has room for it and can start it first.
std::vector<Assignment> earliest_first(const SearchSpace& space, FastEvaluator& evaluator);

// The same rule for the matmuls and convolutions of the backward pass, with the rest as in `base`.
Assignment with_gradients_spread(const SearchSpace& space, const FastEvaluator& evaluator,
                                 const Assignment& base);

// The best attempt of a heuristic, with its exact figures. `method` is not SearchMethod::search.
Finalist find_baseline(SearchMethod method, const SearchSpace& space, FastEvaluator& evaluator,
                       LocalSearch& search);

}  // namespace graphplace::optimize
