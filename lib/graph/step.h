#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/model.h"

namespace graphplace {

// Some nodes of a graph. It takes little room where they lie together, so that a model may have
// thousands of small steps.
class NodeSet {
 public:
  NodeSet() = default;
  NodeSet(std::span<const NodeId> nodes, NodeId graph_size);

  bool operator[](NodeId node) const { return (word_of(node).members >> node % kWord & 1) != 0; }
  // Numbers the members from 0.
  size_t index(NodeId member) const {
    const Word& word = word_of(member);
    return word.before + std::popcount(word.members & ((uint64_t{1} << member % kWord) - 1));
  }

 private:
  static constexpr NodeId kWord = 64, kPage = 4096;

  struct Word {
    uint64_t members = 0;
    size_t before = 0;
  };

  const Word& word_of(NodeId node) const {
    return pages_[page_of_[node / kPage]][node % kPage / kWord];
  }

  std::vector<int32_t> page_of_;
  std::vector<std::array<Word, kPage / kWord>> pages_;  // The first is empty.
};

// One call of Session.run.
struct Step {
  // The last three are init, save and restore steps, which one task runs alone.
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
