#pragma once

#include "graph/model.h"
#include "tensorflow/formats/graph_writer.h"

namespace graphplace::tf {

// Iterations edits of a lowered model's nodes into edits of the file that it came from. Each goes
// into the function's body. A function is copied only if its calls need different edits, or if a
// node that was not inlined also runs it. The result views both models.
GraphEdits write_back(const Model& file, const Model& lowered, const Editor& edit);

}  // namespace graphplace::tf
