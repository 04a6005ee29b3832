#pragma once

#include <optional>
#include <vector>

#include "base/diagnostic.h"
#include "graph/placement.h"

namespace graphplace {

// Every edge and colocation that asks two nodes to share a device, for telling how two are
// connected.
class ColocationEdges {
 public:
  ColocationEdges(const TypedGraph& typed, const Requests& requests, const Groups& groups)
      : typed_(typed), requests_(requests), groups_(groups) {}

  // The shortest, through the groups of its two ends. Empty if they are one node, or not connected.
  std::vector<Link> chain(NodeId from, NodeId to);

 private:
  struct Edge {
    NodeId node, other;
    Join::Kind kind;
    bool forwards;
  };

  void gather();

  const TypedGraph& typed_;
  const Requests& requests_;
  const Groups& groups_;
  std::optional<std::vector<Edge>>
      edges_;  // Each from both ends, sorted; gathered when first needed.
};

// "a -loc:@-> b <-reference- c".
std::string spell_chain(const std::vector<Link>& chain);

}  // namespace graphplace
