#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.h"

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

}  // namespace graphplace
