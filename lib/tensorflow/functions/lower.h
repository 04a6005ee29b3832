#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/diagnostic.h"
#include "graph/model.h"
#include "graph/model_file.h"
#include "tensorflow/catalog/catalog.h"

namespace graphplace::tf {

// What TensorFlow does to a graph before placing it: inlines
// calls, turns If, While and Case into Switch and Merge, and expands the two ops that have no
// kernels. The result keeps the model's bytes alive. Throws Error for recursion, growth past the
// limits, or a body that cannot be read.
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

}  // namespace graphplace::tf
