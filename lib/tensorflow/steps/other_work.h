#pragma once

#include <vector>

#include "graph/step.h"

namespace graphplace::tf {

// Sinks that a script would fetch in one call.
struct OtherWork {
  Step::Kind kind;
  std::vector<NodeId> sinks;
};

// The sinks that a job may fetch: all but the gradients that tf.gradients or a tape makes beside
// those that were asked for.
std::vector<NodeId> sinks_without_dead_ends(const Model& model);

// What a job may run beside the nodes marked in `is_covered`.
std::vector<OtherWork> find_other_work(const Model& model, const std::vector<bool>& is_covered);

}  // namespace graphplace::tf
