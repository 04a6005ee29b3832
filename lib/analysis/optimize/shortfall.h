#pragma once

#include "analysis/optimize/fast_evaluator.h"
#include "analysis/optimize/optimize.h"

namespace graphplace::optimize {

// Where an assignment overflows most, and through what. It gives no batch or number of GPUs.
Shortfall find_shortfall(const SearchSpace& space, FastEvaluator& judge,
                         const Assignment& assignment, const MemoryAudit& memory);

}  // namespace graphplace::optimize
