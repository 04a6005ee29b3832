#pragma once

#include <string>
#include <vector>

#include "graph/model.h"

namespace graphplace {

// One call of Session.run.
struct Step {
  std::string name;
  std::string found_by;  // "the train_op collection", "--fetch", ...
  std::vector<NodeId> fetches;
  std::vector<bool> fed;   // Nodes whose outputs the caller supplies.
  std::vector<bool> runs;  // What the fetches depend on, fed nodes included.
};

struct StepChoice {
  std::vector<std::string> fetches;
  std::string signature;
  std::vector<NodeId> fed;
};

// The step that the user chose. Failing that each entry point: training, signatures, the other
// sinks if there is neither, then initialise, save and restore. The first is the main one.
std::vector<Step> find_steps(const Model& model, const StepChoice& choice);

}  // namespace graphplace
