#pragma once

#include "flag.h"

namespace graphplace::cli {

// Has Python trace the graph if it is a Keras file, and leaves any other as it is. It drops the
// options that the trace has followed. Returns whether it traced. Throws Error.
bool trace_if_keras(Input& graph, Arguments& arguments);

// Throws Error if --optimizer or --loss would have no effect.
void require_keras_flags_used(const Arguments& arguments, bool is_traced);

}  // namespace graphplace::cli
