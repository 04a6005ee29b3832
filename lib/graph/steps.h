#pragma once

#include <string>
#include <vector>

#include "graph/model.h"

namespace graphplace {

// One call of Session.run.
struct Step {
  // The last three are chores, which one task runs alone.
  enum class Kind : uint8_t { trains, computes, sets_variables, sets_tables, checkpoints };

  std::string name;
  std::string found_by;  // "the train_op collection", "--fetch", ...
  std::vector<NodeId> fetches;
  std::vector<bool> fed;   // Nodes whose outputs the caller supplies.
  std::vector<bool> runs;  // What the fetches depend on, fed nodes included.
  Kind kind = Kind::computes;

  bool is_chore() const { return kind > Kind::computes; }
};

struct StepChoice {
  std::vector<std::string> fetches;
  std::string signature;
  std::vector<NodeId> fed;
};

// The step that the user chose. Failing that each entry point: training, signatures, the other
// sinks if there is neither, then initialise, save and restore. The first is the main one.
std::vector<Step> find_steps(const Model& model, const StepChoice& choice);

// Marks the roots, and all that depends on them.
std::vector<bool> downstream(const Graph& graph, const std::vector<NodeId>& roots);

// Marks the gradients, and all that is computed from them.
std::vector<bool> after_gradients(const Graph& graph);

}  // namespace graphplace
