#include "memory/datasets.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"
#include "shapes/dataset_batch.h"

namespace graphplace {
namespace {

// They hold no element once they have handed it on.
constexpr std::string_view kUnbuffered =
    "AssertCardinality Batch Concatenate Filter Finalize Map MaxIntraOpParallelism Model Optimize "
    "Options PaddedBatch PrivateThreadPool Random Range Repeat Shard Skip Take TakeWhile Zip";

class Pipelines {
 public:
  Pipelines(const ShapedGraph& shaped, const TensorSizes& sizes)
      : shaped_(shaped),
        typed_(shaped.typed),
        graph_(shaped.graph()),
        sizes_(sizes),
        reached_from_(graph_.size(), kNoNode) {
    for (const NodeId node : graph_.order()) {
      if (typed_.is_dataset(node)) note_length(node);
    }
  }

  // Once for each dataset.
  Size buffers(NodeId last) {
    Size total =
        typed_.is_dataset(graph_.behind_identities({last, 0}).node) ? Size() : Size::unknown();
    // Graph::upstream() would cost the whole graph for each iterator.
    for (std::vector<NodeId> pending = {last}; !pending.empty();) {
      const NodeId node = pending.back();
      pending.pop_back();
      if (std::exchange(reached_from_[node], last) == last) continue;
      for (const Port& input : graph_.inputs(node)) pending.push_back(input.node);
      if (!typed_.is_dataset(node)) continue;
      const auto given = sizes_.given(node);
      total += given ? Size::exactly(given) : held_by(node) + captured_by(node);
    }
    return total;
  }

 private:
  // A scalar argument. A negative one asks TensorFlow to tune it as it runs.
  std::optional<int64_t> argument(NodeId node, std::string_view name) const {
    const auto inputs = graph_.data_inputs(node);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Values values = shaped_.facts(inputs[i]).values.value_or(Values());
      if (typed_.input_name(node, i) == name && values.size() == 1 && values[0] >= 0)
        return values[0];
    }
    return std::nullopt;
  }

  // How many elements a stage yields at most, where that is plain.
  void note_length(NodeId node) {
    const std::string_view stage = dataset_stage(graph_.op(node));
    const auto inputs = graph_.data_inputs(node);
    if (inputs.empty()) return;
    const std::optional<int64_t> before = lengths_[graph_.behind_identities(inputs[0]).node];
    const auto batch = argument(node, "batch_size");
    const Shape& source = shaped_.shape(inputs[0]);
    if (stage == "TensorSlice" && source.rank() > 0 && source[0] > 0) lengths_[node] = source[0];
    if (is_one_of(stage, "Cache Filter Map Options ParallelMap Prefetch Shard Shuffle Skip Take"))
      lengths_[node] = before;
    if (before && batch > 0) lengths_[node] = (*before - 1) / *batch + 1;
  }

  // After a map, only the user can say that the rows are still the batch.
  Dim rows_of(NodeId node) const {
    const StatedBatch stated = batch_of_dataset(typed_, node);
    if (!stated.size || (!stated.is_kept && !shaped_.shapes.batch)) return kUnknownDim;
    return std::max(*stated.size, shaped_.shapes.batch.value_or(0));
  }

  Size element(NodeId node) {
    std::vector<Shape> shapes = typed_.attr(node, "output_shapes").shapes();
    std::vector<TensorType> types = typed_.attr(node, "output_types").types();
    if (types.empty()) types = typed_.attr(node, "Toutput_types").types();
    if (types.empty() || types.size() != shapes.size()) return Size::unknown();
    Size total;
    for (size_t i = 0; i < types.size(); ++i) {
      if (shapes[i].rank() > 0 && shapes[i][0] == kUnknownDim) shapes[i][0] = rows_of(node);
      total += Size::exactly(shapes[i].bytes(types[i].dtype));
    }
    return total;
  }

  Size elements(NodeId node, std::optional<int64_t> count) {
    if (!count) return Size::unknown();
    return element(node) * std::min(*count, lengths_[node].value_or(*count));
  }

  // What its function closes over.
  Size captured_by(NodeId node) const {
    const auto inputs = graph_.data_inputs(node);
    Size total;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (typed_.input_name(node, i) == "other_arguments") total += sizes_.of(inputs[i]);
    }
    return total;
  }

  Size held_by(NodeId node) {
    const std::string_view stage = dataset_stage(graph_.op(node));
    const auto inputs = graph_.data_inputs(node);
    if (is_one_of(stage, kUnbuffered)) return {};
    if (is_one_of(stage, "Tensor TensorSlice SparseTensorSlice")) {
      Size total;
      for (const Port& input : inputs) total += sizes_.of(input);
      return total;
    }
    if (is_one_of(stage, "Prefetch Shuffle ShuffleAndRepeat"))
      return elements(node, argument(node, "buffer_size"));
    if (is_one_of(stage, "MapAndBatch ParallelBatch ParallelMap ParseExample")) {
      auto calls = argument(node, "num_parallel_calls");
      // Its calls are for single examples, and it works one batch ahead.
      if (const auto batch = argument(node, "batch_size");
          calls && batch > 0 && stage == "MapAndBatch")
        calls = *calls / *batch + 1;
      return elements(node, calls);
    }
    if (is_one_of(stage, "FixedLengthRecord TFRecord TextLine"))
      return Size::exactly(argument(node, "buffer_size"));
    if (stage == "Cache" && inputs.size() > 1) {
      // With a file name, it is on disk.
      return shaped_.bytes(inputs[1]) > 0 ? Size() : elements(node, lengths_[node]);
    }
    return Size::unknown();
  }

  const ShapedGraph& shaped_;
  const TypedGraph& typed_;
  const Graph& graph_;
  const TensorSizes& sizes_;
  std::map<NodeId, std::optional<int64_t>> lengths_;
  std::vector<NodeId> reached_from_;
};

}  // namespace

std::map<NodeId, Size> dataset_buffers(const ShapedGraph& shaped, const TensorSizes& sizes,
                                       const std::set<NodeId>& datasets) {
  if (datasets.empty()) return {};
  Pipelines pipelines(shaped, sizes);
  std::map<NodeId, Size> buffers;
  for (const NodeId last : datasets) buffers[last] = pipelines.buffers(last);
  return buffers;
}

}  // namespace graphplace
