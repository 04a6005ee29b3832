#pragma once

#include "flag.h"

namespace graphplace::cli {

// Has Python trace the graph if it is a Keras file, and leaves any other as it is. It drops the
// options that the trace has followed. Throws Error.
void trace_if_keras(Input& graph, Arguments& arguments);

}  // namespace graphplace::cli
