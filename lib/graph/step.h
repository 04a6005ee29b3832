#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/model.h"
#include "graph/node_set.h"

namespace graphplace {

// One call of Session.run.
struct Step {
  // The last three are chores, which one task runs alone.
  enum class Kind : uint8_t {
    trains,
    computes,
    enqueues,
    sets_variables,
    sets_tables,
    checkpoints
  };

  std::string name;
  std::string found_by;  // "the train_op collection", "--fetch", ...
  std::vector<NodeId> fetches;
  NodeSet fed;                // Nodes whose outputs the caller supplies.
  NodeSet runs;               // What the fetches depend on, fed nodes included.
  std::vector<NodeId> nodes;  // The same, in dependency order.
  Kind kind = Kind::computes;
  bool is_signature = false;
  bool is_entry_point = true;  // Otherwise it is there so that no work is left out.

  bool is_maintenance() const { return kind > Kind::enqueues; }
};

struct StepChoice {
  std::vector<std::string> fetches;
  std::string signature;
  std::vector<NodeId> fed;
};

// Makes any number of steps of one model, each at a cost that follows its own size.
class StepMaker {
 public:
  explicit StepMaker(const Model& model);

  // It is of the kind `computes`.
  Step step(std::string name, std::string found_by, std::vector<NodeId> fetches,
            const std::vector<NodeId>& fed = {}) const;

 private:
  const Graph& graph_;
  std::vector<NodeId> position_;          // In dependency order.
  mutable std::vector<bool> is_reached_;  // All false between calls.
};

// Marks what any of the steps runs; with `is_wanted`, any of those that pass it.
std::vector<bool> run_by_any(std::span<const Step> steps, const Graph& graph,
                             bool (*is_wanted)(const Step&) = nullptr);

}  // namespace graphplace
