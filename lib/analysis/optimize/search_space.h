#pragma once

#include <vector>

#include "analysis/cost/estimate.h"
#include "analysis/optimize/units.h"

namespace graphplace::optimize {

// The placements that are searched, and all that is the same for each of them.
struct SearchSpace {
  // Of each loop, in a search: enough for the stages of a pipeline to overlap.
  static constexpr int64_t kIterations = 8;

  // It views its arguments. `constraints` has no errors.
  SearchSpace(const Problem& of_problem, const PlacementConstraints& of_constraints);
  SearchSpace(const SearchSpace&) = delete;

  // The unit's own choice that is most like `wanted`.
  DeviceId nearest(UnitId unit, DeviceId wanted) const;
  Assignment all_on(DeviceId device) const;
  // For each node of the graph that is placed.
  std::vector<DeviceId> node_devices(const Assignment& assignment) const;

  const Problem& problem;
  const PlacementConstraints& constraints;
  Machine machine;
  Capacities capacities;
  PlacedGraph together;  // The search ranks placements of the graph as it would run so.
  StepModel model;
  std::vector<Variable> variables;
  Units units;
  std::vector<PartitionProposal> proposals;
  UnitLayers layers;
  TaskGraph tasks;  // Short, and contracted.
  // Those that work may be spread over: the GPUs, or without any the CPUs.
  std::vector<DeviceId> processors;
  std::vector<UnitId> movable;  // They matter, and have a choice.
};

}  // namespace graphplace::optimize
