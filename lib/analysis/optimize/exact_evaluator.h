#pragma once

#include <vector>

#include "analysis/optimize/fast_evaluator.h"
#include "analysis/optimize/optimize.h"

namespace graphplace::optimize {

// A placement with its exact figures.
struct Evaluation {
  std::vector<DeviceId> devices;  // Of each node.
  Figures figures;
  MemoryAudit memory;

  // One that fits by its time, and else by what it lacks.
  bool is_better_than(const Evaluation& other) const;
};

// Negative if it has room to spare.
inline int64_t bytes_over(const Pool& pool) {
  return pool.bytes.most.value_or(pool.bytes.least) - pool.usable;
}

// The plan as the user's next command will read it.
inline Plan parsed(const WrittenPlan& plan) {
  return parse_plan(plan.text, "the plan that was found");
}

// These run the stages that `place`, `memory` and `simulate` do.
Evaluation evaluate_exactly(const SearchSpace& space, std::vector<DeviceId> devices);
Evaluation evaluate_exactly(const SearchSpace& space, const Plan& plan);

// What one exact evaluation costs, in the fast evaluator's units.
int64_t work_of_audit(const SearchSpace& space);

// What TensorFlow would make of an assignment: by way of a plan, if rules cannot reach every node.
// The work is counted with the fast evaluator's.
Evaluation realised(const SearchSpace& space, FastEvaluator& evaluator,
                    const Assignment& assignment);

struct Finalist {
  Assignment assignment;
  Evaluation exact;
};

// Where an assignment overflows most, and through what. It gives no batch or number of GPUs.
Shortfall find_shortfall(const SearchSpace& space, FastEvaluator& evaluator,
                         const Assignment& assignment, const MemoryAudit& memory);

}  // namespace graphplace::optimize
