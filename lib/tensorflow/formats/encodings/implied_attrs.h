#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "tensorflow/catalog/catalog.h"
#include "tensorflow/formats/graph_writer.h"

namespace graphplace::tf {

struct ImpliedAttrs {
  std::map<NodeId, NodeEdit> edits;
  std::vector<std::string> guessed;  // Unknown ops that were taken to give their input's type.
};

// The type and count attributes that nodes leave out and their inputs determine. A graph that
// TensorFlow accepts has none.
ImpliedAttrs implied_attrs(const Graph& graph, const Catalog& catalog);

}  // namespace graphplace::tf
