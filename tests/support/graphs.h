#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/memory/memory.h"
#include "flag_values.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/catalog/catalog_graph.h"
#include "tensorflow/catalog/file_info.h"
#include "tensorflow/formats/graph_file.h"
#include "tensorflow/functions/lower.h"
#include "tensorflow/memory/residents.h"
#include "tensorflow/placer/placer.h"
#include "tensorflow/plan/requests.h"
#include "tensorflow/shapes/inference.h"
#include "tensorflow/steps/steps.h"

namespace graphplace::test {

using namespace tf;

// Text protobuf from one node a line: NAME OP, then any of
//   other, other:1, ^other   an input          @/gpu:0     the request
//   loc:@other               a colocation      k=int32     a type      k=<float,int32>  types
//   k=3, k=true, k='SAME'    plain values      k=(1,2)     integers
//   k=[2,?], k=[[2],[3]]     shapes            value={1,2} an int32 vector; value={1}! a scalar
//   k=&f, k=(&f,&g)          functions
// T and dtype are float unless given.
std::string graph_text(std::string_view lines);

// A FunctionDef of float32 arguments and results, as text for Setup::library. `signature` is
// "NAME ARGUMENT... -> TENSOR...", an argument may end in ":TYPE", and a result in "=TYPE".
std::string function_text(std::string_view signature, std::string_view lines,
                          std::string_view extra = "");

GraphFile parse(std::string_view content);

// The Error that `action` throws, as "message | fix"; empty if there is none.
std::string refusal(const std::function<void()>& action);

// As the flags take them.
inline TensorShape sized(const std::string& text) {
  return cli::parse_tensor_shape(text, "--input");
}
inline std::vector<Budget> budgets(const std::vector<std::string>& texts) {
  std::vector<Budget> all;
  for (const std::string& text : texts) cli::add_budgets(text, "--budget", all);
  return all;
}

struct Setup {
  std::string plan = "{}";
  std::string cluster = R"({"jobs": {"localhost": {"gpus": 2}}})";
  bool soft = false;
  ShapeOptions shapes;
  std::string meta;     // Text fields of a MetaGraph to put the graph in.
  std::string library;  // Text fields of the graph's function library.
  std::string release = "2.14";
  bool is_traced = false;  // A bare GraphDef, as of a tf.function, in place of a MetaGraph.
};

// Every stage up to shapes, run on a graph written for graph_text().
struct Analysis {
  explicit Analysis(std::string_view lines, const Setup& setup = {});
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  NodeId id(std::string_view name) const { return model.require_node(name, "test"); }
  std::string request(std::string_view name) const;
  // As Cluster::short_name; "none" if it is not placed.
  std::string device(std::string_view name) const;
  std::string shape(std::string_view tensor) const;
  Step step(const std::string& fetch) const;

  GraphFile file;
  Catalog catalog;
  PassResult lowered;
  const Model& model;  // The lowered one, if there was anything to lower.
  CatalogGraph typed;
  Cluster cluster;
  Requests requests;
  PlacerInput input;
  Placement placement;
  Shapes shapes;
  ShapedGraph shaped{typed, shapes};
};

// "code: message | fix" for each, one a line.
std::string spell(const std::vector<Diagnostic>& diagnostics);

}  // namespace graphplace::test

#define CHECK_HAS(text, part) CHECK(doctest::String((text).c_str()) == doctest::Contains(part))
