#pragma once

#include <optional>
#include <string>

#include "tensorflow/catalog/catalog.h"
#include "tensorflow/formats/format.h"

namespace graphplace::tf {

struct JsonGraph {
  Container container = Container::graph_def;
  std::string encoded;
  bool is_plain = false;  // Some attribute was not written as protobuf JSON has it.
  // Of a TensorFlow.js model: a MetaGraph that holds only its signature, if it has one.
  std::optional<std::string> tfjs_meta_graph;
};

// Protobuf JSON, in which any attribute may instead be plain, or a TensorFlow.js graph model, which
// holds a GraphDef of that kind. Throws Error.
JsonGraph read_json_graph(std::string_view text, const std::string& file, const Catalog& catalog);

// A TensorFlow.js model with another graph.
std::string with_tfjs_graph(std::string_view model, const std::string& graph);

}  // namespace graphplace::tf
