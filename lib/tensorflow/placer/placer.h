#pragma once

#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "graph/placement.h"
#include "tensorflow/formats/graph_writer.h"

namespace graphplace::tf {

// Places as the catalog's TensorFlow does, but reports every failure, and places the other groups.
Placement place(const PlacerInput& input);

// Tries flags, plans and clusters on each error of the plan and the placer. Those that remove it
// and cause no other become its remedies and its fix. On a very large graph, the later errors keep
// their untried advice.
void add_remedies(std::vector<Diagnostic>& errors, const PlacerInput& input,
                  const Placement& placement, const Setting& setting);

// The plans worth trying for a placement error, as JSON, the least drastic first.
std::vector<std::string> propose_plans(const Diagnostic& error, const PlacerInput& input,
                                       const Placement& placement);

// One for each request that soft placement dropped, by cause, and one for the colocations that it
// ignored.
std::vector<Diagnostic> soft_warnings(const PlacerInput& input, const Placement& placement);

// What the writer changes in each node. The editors view their arguments.

// The requests and colocations that the plan leaves.
Editor requested_edits(const Model& model, const Requests& requests);

// Full device names, for a placement without errors. A colocation that soft placement ignored is
// dropped, so that the graph runs with soft placement off.
Editor placed_edits(const PlacerInput& input, const Placement& placement);

// Of the nodes that placed_edits() gives a task but no device, as TensorFlow would hand the device
// on to nodes of its own that cannot run there.
std::vector<Diagnostic> pinning_warnings(const PlacerInput& input, const Placement& placement);

}  // namespace graphplace::tf
