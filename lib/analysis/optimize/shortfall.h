#pragma once

#include "analysis/optimize/judge.h"
#include "analysis/optimize/optimize.h"

namespace graphplace::optimize {

// Where an assignment overflows most, and through what. It gives no batch or number of GPUs.
Shortfall find_shortfall(const Space& space, Judge& judge, const Assignment& assignment,
                         const MemoryAudit& memory);

}  // namespace graphplace::optimize
