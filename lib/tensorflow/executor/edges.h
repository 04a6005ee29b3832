#pragma once

#include <span>
#include <vector>

#include "analysis/memory/placed_graph.h"
#include "graph/step.h"

namespace graphplace::tf {

// The edges that the executor sees in one step. TensorFlow drops each Identity that only hands
// a tensor on, which changes the order in which the rest become ready.
class ExecutorEdges {
 public:
  ExecutorEdges(const PlacedGraph& placed, const Step& step);

  // In dependency order.
  const std::vector<NodeId>& nodes() const { return nodes_; }
  // In the order in which they are signalled: data first, then control edges.
  std::span<const Use> uses(NodeId node) const {
    const size_t at = index(node);
    return {uses_.data() + first_use_[at], uses_.data() + first_use_[at + 1]};
  }
  // Numbers the step's nodes from 0, so that a small step of a large graph needs no large arrays.
  size_t index(NodeId node) const { return step_.runs.index(node); }

 private:
  const Step& step_;
  std::vector<NodeId> nodes_;
  std::vector<size_t> first_use_;
  std::vector<Use> uses_;
};

}  // namespace graphplace::tf
