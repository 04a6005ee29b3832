#pragma once

#include <vector>

#include "analysis/memory/runtime.h"

namespace graphplace::tf::xla {

// For a node of the graph that runs: the call in the graph that was placed, if that is marked for
// XLA. Else kNoNode.
NodeId compiled_call_around(const Model& executed, NodeId node);

// Adds the step's compiled calls, each with what is compiled.
void add_clusters(const PlacedGraph& placed, Compilation compilation, StepGraph& step);

}  // namespace graphplace::tf::xla
