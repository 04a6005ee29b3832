#pragma once

#include <vector>

#include "catalog/catalog.h"
#include "formats/graph_file.h"
#include "memory/memory.h"
#include "memory/placed_graph.h"
#include "placer/placer.h"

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
  const MemoryAudit* memory;       // Null if the graph could not be placed.
  const Diagnostics& diagnostics;  // Of every stage so far.

  const Graph& graph() const { return input.typed.graph(); }

  // The node that the placer saw: itself, or the call that it lies in.
  NodeId as_placed(NodeId opened) const {
    const Graph& graph = placed.graph();
    if (&graph == &input.typed.graph()) return opened;
    while (graph.origin(opened).kind != Origin::Kind::file) opened = graph.origin(opened).source;
    return graph.origin(opened).source;
  }

  bool is_inside_a_call(NodeId opened) const { return input.typed.is_call(as_placed(opened)); }

  // XLA brings its own code for such a node, whatever kernels its op has.
  bool is_compiled(NodeId opened) const {
    const NodeId node = as_placed(opened);
    return graph().attr(node, "_XlaMustCompile").is_true() ||
           graph().attr(node, "_xla_compile_id") || graph().attr(node, "_tpu_replicate");
  }
};

}  // namespace graphplace::check
