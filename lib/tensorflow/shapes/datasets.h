#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "analysis/shapes/shapes.h"
#include "tensorflow/catalog/catalog_graph.h"

// What the stages of tf.data pipelines yield.
namespace graphplace {

struct DatasetFunction {
  DatasetFunction(Model body, const tf::Catalog& catalog)
      : model(std::move(body)), typed(model, catalog) {}

  Model model;
  tf::CatalogGraph typed;
  std::vector<NodeId> arguments, results;
  Shapes shapes;
  std::optional<Shapes> largest;  // Where the element has only a bound: with it at that.
};

}  // namespace graphplace

namespace graphplace::tf {

// "Shuffle" of "ShuffleDatasetV3".
std::string_view dataset_stage(std::string_view op);

// Whether the stage yields the elements of its input, or some of them, as they are.
bool keeps_elements(std::string_view stage);

// Which of an op's `inputs` data inputs sizes its batches, if it is a stage that makes them.
std::optional<size_t> batch_size_input(std::string_view op, size_t inputs);

// The node that makes the dataset in that tensor.
NodeId dataset_behind(const Graph& graph, Port tensor);

// Every stage of the graph. `shaped` need not know what its iterators yield.
Datasets find_datasets(const ShapedGraph& shaped, const InputShapes& inputs);

// What each iterator may yield, from any of the datasets that it is made from.
std::map<NodeId, DatasetElement> iterator_elements(const ShapedGraph& shaped,
                                                   const Datasets& datasets);

// The largest batch that a tensor may stand for, as a default or a table of sizes tells, or that a
// stage states, itself or in its functions. 0 or less if there is none.
int64_t batch_in_tensor(const ShapedGraph& shaped, Port size);
int64_t batch_of_stage(const ShapedGraph& shaped, NodeId stage);

// The largest batch that each stage of a tf.data pipeline in `inlined` states, itself or in its
// functions. It stands under the stage's node in `placed`, or under the call that holds it there.
std::map<NodeId, int64_t> stated_batches(const ShapedGraph& inlined, const Graph& placed);

}  // namespace graphplace::tf
