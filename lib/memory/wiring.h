#pragma once

#include <bit>
#include <cstdint>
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
    const size_t at = index(node);
    return {uses_.data() + first_use_[at], uses_.data() + first_use_[at + 1]};
  }
  // Numbers the step's nodes from 0, so that a small step of a large graph needs no large arrays.
  size_t index(NodeId node) const {
    const Block& block = blocks_[node / kBlock];
    return block.before + std::popcount(block.members & ((uint64_t{1} << node % kBlock) - 1));
  }

 private:
  static constexpr NodeId kBlock = 64;

  struct Block {
    uint64_t members = 0;
    size_t before = 0;
  };

  std::vector<Block> blocks_;
  std::vector<NodeId> nodes_;
  std::vector<size_t> first_use_;
  std::vector<Use> uses_;
};

}  // namespace graphplace
