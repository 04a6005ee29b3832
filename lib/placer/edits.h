#pragma once

#include "formats/graph_writer.h"
#include "placer/placer.h"

// What the writer changes in each node. The editors view their arguments.
namespace graphplace {

// The requests and colocations that the plan leaves.
Editor requested_edits(const Graph& graph, const Requests& requests);

// Full device names, for a placement without errors. A colocation that soft placement ignored is
// dropped, so that the graph runs with soft placement off.
Editor placed_edits(const PlacerInput& input, const Placement& placement);

}  // namespace graphplace
