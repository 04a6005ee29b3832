#pragma once

#include <compare>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tensorflow/formats/graph_file.h"

namespace graphplace::tf {

// What to write in place of a node's own fields. Nothing leaves a field as it is.
struct NodeEdit {
  std::optional<std::string> device;
  std::optional<std::vector<std::string>> classes;  // The `_class` attribute.
  // For a call of a function's copy, and for attributes that JSON left out.
  std::optional<std::string> op;
  std::map<std::string, std::string> attrs;  // An empty value removes one.

  auto operator<=>(const NodeEdit&) const = default;
};

// Under another name than the function's own, it adds a copy.
struct FunctionEdit {
  FunctionId function;
  std::string name;
  std::vector<NodeEdit> nodes;
};

using Editor = std::function<NodeEdit(NodeId)>;

struct GraphEdits {
  Editor node;  // By the file's own numbers. If empty, nothing changes.
  std::vector<FunctionEdit> functions;
  const Model* rewritten = nullptr;  // Its nodes and MetaGraph then stand in for the file's.
};

// Writes the file's container in wire format, with the edits. Every other byte is copied, so
// fields that we know nothing of survive.
void write_wire(const GraphFile& file, const GraphEdits& edits, const ByteSink& sink);

// The same in any encoding; a TensorFlow.js model stays one in JSON. `output` is for messages.
void write_graph(const GraphFile& file, const GraphEdits& edits, Encoding encoding,
                 const std::string& output, const ByteSink& sink);

}  // namespace graphplace::tf
