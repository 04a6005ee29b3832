#pragma once

#include <vector>

#include "analysis/memory/memory.h"
#include "analysis/memory/placed_graph.h"
#include "tensorflow/catalog/catalog.h"
#include "tensorflow/catalog/xla.h"
#include "tensorflow/formats/graph_file.h"
#include "tensorflow/placer/placer.h"

namespace graphplace::check {

// What the rules judge.
struct Subject {
  const GraphFile& file;
  const Catalog& catalog;
  const PlacerInput& input;
  const Placement& placement;
  // With its calls opened, so it may number nodes otherwise than the two above. The rest refer to
  // it.
  const PlacedGraph& placed;
  const std::vector<Step>& steps;
  const MemoryAudit* memory;                  // Null if the graph could not be placed.
  const Diagnostics& diagnostics;             // Of every stage so far.
  std::optional<std::string> replicated_job;  // Each of its tasks runs the step.

  const Graph& graph() const { return input.typed.graph(); }

  // The node that the placer saw: itself, or the call that it lies in.
  NodeId as_placed(NodeId opened) const {
    return &placed.graph() == &graph() ? opened : node_before_opening(placed.graph(), opened);
  }

  bool is_inside_a_call(NodeId opened) const { return input.typed.is_call(as_placed(opened)); }

  // XLA brings its own code for such a node, whatever kernels its op has.
  bool is_compiled(NodeId opened) const { return is_left_to_xla(graph().attrs(as_placed(opened))); }
};

}  // namespace graphplace::check
