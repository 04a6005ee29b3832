#pragma once

#include <vector>

#include "analysis/memory/memory.h"
#include "analysis/memory/placed_graph.h"
#include "graph/placement.h"

namespace graphplace::check {

// What the rules judge.
struct CheckInput {
  const PlacerInput& placer;
  const Placement& placement;
  // With its calls opened, so it may number nodes otherwise than the two above. The rest refer to
  // it.
  const PlacedGraph& placed;
  const std::vector<Step>& steps;
  const MemoryAudit* memory;                  // Null if the graph could not be placed.
  const Diagnostics& diagnostics;             // Of every stage so far.
  std::optional<std::string> replicated_job;  // Each of its tasks runs the step.

  const Graph& graph() const { return placer.typed.graph(); }

  // The node that the placer saw: itself, or the call that it lies in.
  NodeId as_placed(NodeId opened) const {
    return &placed.graph() == &graph() ? opened : node_before_inlining(placed.graph(), opened);
  }

  bool is_inside_a_call(NodeId opened) const { return placer.typed.is_call(as_placed(opened)); }
};

}  // namespace graphplace::check
