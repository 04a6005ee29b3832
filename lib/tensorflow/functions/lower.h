#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "graph/model.h"
#include "graph/model_file.h"
#include "tensorflow/catalog/catalog.h"
#include "tensorflow/formats/graph_writer.h"

namespace graphplace::tf {

// A traced function takes its variables as handles, and in a trace its inputs are `_Arg` nodes.
// Gives the model with a VarHandleOp or a Placeholder in the place of each, under the same numbers.
// Nothing if it has none.
std::optional<Model> declare_captures(const Model& model, const Catalog& catalog);

// What TensorFlow does to a graph before placing it: inlines calls, turns If, While and Case into
// Switch and Merge, and expands the two ops that have no kernels. The result keeps the model's
// bytes alive. Throws Error for recursion, growth past the limits, or a body that cannot be read.
PassResult lower(const Model& model, const Catalog& catalog);

// Also inlines the calls that TensorFlow places whole, and the datasets of one-shot iterators, so
// that shapes and memory can see into them. Takes what lower() gave. Nothing if there are none, or
// if they cannot be inlined.
std::optional<Model> inline_calls(const Model& model, const Catalog& catalog);

// A function as a graph of its own, with all its calls inlined.
struct StandaloneFunction {
  Model model;
  std::vector<NodeId> arguments;  // Placeholders, or variables.
  std::vector<NodeId> results;    // Identities.
};

// `reference` is a NameAttrList. Nothing if the function is missing or cannot be read.
std::optional<StandaloneFunction> standalone_function(const Model& model, const Catalog& catalog,
                                                      std::string_view reference);

// Converts edits of a lowered model's nodes into edits of the file that it came from. Each goes
// into the function's body. A function is copied only if its calls need different edits, or if a
// node that was not inlined also runs it. The result views both models.
GraphEdits write_back(const Model& file, const Model& lowered, const Editor& edit);

}  // namespace graphplace::tf
