#pragma once

#include <array>
#include <vector>

#include "analysis/diff/snapshot.h"

namespace graphplace::diff {

inline constexpr size_t kOld = 0, kNew = 1;

// The two sides, and which of their nodes are the same. Both are indexed by kOld and kNew.
struct Matching {
  std::array<const PlacementSnapshot*, 2> sides;
  std::array<std::vector<NodeId>, 2> partners;  // kNoNode for a node that only its side has.
};

// By name and by structure; by name alone, less its numbers and scopes, if a side has no edges.
Matching match_nodes(const PlacementSnapshot& before, const PlacementSnapshot& after);

}  // namespace graphplace::diff
