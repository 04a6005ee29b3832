#pragma once

#include <span>
#include <vector>

#include "graph/steps.h"
#include "memory/placed_graph.h"

namespace graphplace {

// The edges that the executor sees in one step. TensorFlow drops each Identity that only hands
// a tensor on, which changes the order in which the rest become ready.
class Wiring {
 public:
  Wiring(const PlacedGraph& placed, const Step& step);

  // In dependency order.
  const std::vector<NodeId>& nodes() const { return nodes_; }
  // In the order in which they are signalled: data first, then control edges.
  std::span<const Use> uses(NodeId node) const {
    return {uses_.data() + first_use_[node], uses_.data() + first_use_[node + 1]};
  }

 private:
  std::vector<NodeId> nodes_;
  std::vector<size_t> first_use_;
  std::vector<Use> uses_;
};

}  // namespace graphplace
