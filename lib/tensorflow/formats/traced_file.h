#pragma once

#include <optional>
#include <string>

#include "base/diagnostic.h"
#include "graph/model.h"
#include "graph/traced_model.h"

namespace graphplace::tf {

struct TraceNote {
  TracedModel model;
  std::string release;  // Of the TensorFlow that traced it, as "2.22".
  std::vector<Diagnostic> warnings;
};

// What the Python package left in a graph that it exported, if it did. It also notes in the model
// which variables are trainable. Throws Error.
std::optional<TraceNote> read_trace_note(Model& model);

}  // namespace graphplace::tf
