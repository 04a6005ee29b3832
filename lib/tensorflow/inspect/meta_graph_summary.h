#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "graph/dtype.h"
#include "graph/shape.h"

namespace graphplace {

// What a MetaGraph says of itself, read without its graph.
struct MetaGraphSummary {
  struct Tensor {
    std::string_view key;
    std::string name;  // The parts of a sparse or composite tensor are joined by commas.
    DType dtype;
    Shape shape;
  };

  struct Signature {
    std::string_view name, method;
    std::vector<Tensor> inputs, outputs;
  };

  struct Collection {
    std::string_view name, kind;
    int64_t size = 0;
  };

  // A tf.function of the saved object, with the arguments of each of its traces.
  struct Function {
    std::string_view name;
    std::vector<std::string> traces;
  };

  std::vector<std::string> tags;
  std::string_view tensorflow;  // The release that wrote it.
  std::vector<Signature> signatures;
  std::vector<Collection> collections;
  std::vector<std::string_view> assets;
  std::vector<Function> functions;
};

MetaGraphSummary summarise_meta_graph(std::string_view meta_graph);

// From a SavedObjectGraph.
std::vector<MetaGraphSummary::Function> concrete_functions(std::string_view objects);

}  // namespace graphplace
