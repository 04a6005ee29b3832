#pragma once

#include <vector>

#include "graph/step.h"

namespace graphplace::tf {

// The step that the user chose. Failing that, all that a job may run: training, signatures, the
// other sinks, then initialise, save and restore. The first is the main one. No two share a name.
std::vector<Step> find_steps(const Model& model, const StepChoice& choice);

// All nodes, but in a SavedModel only those that a signature, an initializer or the
// restore op runs: a handle that none of them uses never holds anything.
std::vector<bool> nodes_in_use(const Model& model);

// What loading a SavedModel runs: its restore op, then its main op.
std::vector<NodeId> run_at_load(const Model& model);
// The same, and the outputs of its signatures.
std::vector<NodeId> run_by_server(const Model& model);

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
