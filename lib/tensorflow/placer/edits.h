#pragma once

#include "tensorflow/formats/graph_writer.h"
#include "tensorflow/placer/placer.h"

// What the writer changes in each node. The editors view their arguments.
namespace graphplace::tf {

// The requests and colocations that the plan leaves.
Editor requested_edits(const Model& model, const Requests& requests);

// Full device names, for a placement without errors. A colocation that soft placement ignored is
// dropped, so that the graph runs with soft placement off.
Editor placed_edits(const PlacerInput& input, const Placement& placement);

// Of the nodes that placed_edits() gives a task but no device, as TensorFlow would hand the device
// on to nodes of its own that cannot run there.
std::vector<Diagnostic> pinning_warnings(const PlacerInput& input, const Placement& placement);

}  // namespace graphplace::tf
