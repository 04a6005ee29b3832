#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "analysis/cost/step_work.h"
#include "analysis/memory/variables.h"
#include "analysis/optimize/constraints.h"

namespace graphplace::optimize {

using UnitId = int32_t;
// A device for each unit.
using Assignment = std::vector<DeviceId>;

// What moves as one: a colocation group, with the nodes around it that take no time.
struct Unit {
  Choices::Id choices = 0;
  // Its largest variable, or else its costliest kernel, in the graph that shapes see.
  NodeId chief = kNoNode;
  int64_t variable_bytes = 0;
  bool matters = false;  // It has a variable, or a kernel or a large input of the main step.
};

struct Units {
  std::vector<Unit> all;
  Choices choices;
  // For each node of the graph that is placed, and of the one that shapes see.
  std::vector<UnitId> of_placed, of_shaped;

  UnitId size() const { return static_cast<UnitId>(all.size()); }
  const std::vector<DeviceId>& devices(UnitId unit) const { return choices[all[unit].choices]; }
  bool allows(UnitId unit, DeviceId device) const {
    return std::ranges::binary_search(devices(unit), device);
  }
};

Units form_units(const Problem& problem, const PlacementConstraints& constraints,
                 const StepWork& work, const std::vector<Variable>& variables,
                 const Capacities& capacities);

// The forward pass as a sequence. A layer is one forward kernel with what belongs to it: its
// variables, its gradients and their updates.
struct UnitLayers {
  int32_t count = 1;
  std::vector<int32_t> of_unit;
  std::vector<bool> is_forward;   // For each node: whether it is such a kernel.
  std::vector<bool> is_backward;  // Whether it is a gradient, or comes after one.
};

UnitLayers find_layers(const StepWork& work, const Units& units);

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
