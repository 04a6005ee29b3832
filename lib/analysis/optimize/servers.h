#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/optimize/units.h"

namespace graphplace::optimize {

// A variable that is more than one server's share.
struct PartitionProposal {
  std::string variable;
  int64_t bytes;  // With its slots.
  int64_t shards;
  // The fullest server over the mean: now, and with all the proposals.
  double imbalance, imbalance_after;

  // As an entry of a plan's "partition".
  std::string rule() const;
  Diagnostic warning() const;
};

// Leaves each unit that parameter servers may hold a single choice, so that their bytes are even.
// Returns what would make them more so.
std::vector<PartitionProposal> balance_servers(const Problem& problem,
                                               const PlacementConstraints& constraints,
                                               Units& units);

}  // namespace graphplace::optimize
