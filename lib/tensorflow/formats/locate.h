#pragma once

#include <string>

namespace graphplace::tf {

// The file that holds the graph: `path` itself, the .meta of a checkpoint's prefix, or the one in
// a SavedModel's, checkpoint's, TensorBoard run's or TensorFlow.js model's folder. Throws Error.
std::string locate_graph(const std::string& path);

}  // namespace graphplace::tf
