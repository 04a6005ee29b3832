#include "memory/datasets.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace graphplace {
namespace {

// They hold no element once they have handed it on.
constexpr std::string_view kUnbuffered =
    "AssertCardinality Batch Concatenate Filter Finalize Map MaxIntraOpParallelism Model Optimize "
    "Options PaddedBatch PrivateThreadPool Random Range Repeat Shard Skip Take TakeWhile Zip";

// "Shuffle" of "ShuffleDatasetV3".
std::string_view stage_of(std::string_view op) {
  if (op.starts_with("Experimental")) op.remove_prefix(std::string_view("Experimental").size());
  return op.substr(0, op.rfind("Dataset"));
}

class Pipeline {
 public:
  Pipeline(const ShapedGraph& shaped, const TensorSizes& sizes)
      : shaped_(shaped), typed_(shaped.typed), graph_(shaped.graph()), sizes_(sizes) {}

  Size buffers(NodeId last) {
    const std::vector<bool> feeds = graph_.upstream({last});
    Size total =
        typed_.is_dataset(graph_.behind_identities({last, 0}).node) ? Size() : Size::unknown();
    for (const NodeId node : graph_.order()) {
      if (!feeds[node] || !typed_.is_dataset(node)) continue;
      follow(node);
      total += held_by(node);
    }
    return total;
  }

 private:
  // What flows out of a stage.
  struct Stream {
    std::optional<int64_t> batch, length;
  };

  // A scalar argument. A negative one asks TensorFlow to tune it as it runs.
  std::optional<int64_t> argument(NodeId node, std::string_view name) const {
    const auto inputs = graph_.data_inputs(node);
    for (size_t i = 0; i < std::min(inputs.size(), typed_.declared_inputs(node).size()); ++i) {
      const Values values = shaped_.facts(inputs[i]).values.value_or(Values());
      if (typed_.input_arg(node, i).name == name && values.size() == 1 && values[0] >= 0)
        return values[0];
    }
    return std::nullopt;
  }

  void follow(NodeId node) {
    const std::string_view stage = stage_of(graph_.op(node));
    const auto inputs = graph_.data_inputs(node);
    if (inputs.empty()) return;
    Stream stream = streams_[graph_.behind_identities(inputs[0]).node];
    const Shape& source = shaped_.shape(inputs[0]);
    if (stage == "TensorSlice" && source.rank() > 0 && source[0] > 0) stream.length = source[0];
    if (!is_one_of(
            stage,
            "Cache Filter Map Options ParallelMap Prefetch Shard Shuffle Skip Take TensorSlice") &&
        !stage.ends_with("Batch"))
      stream.length.reset();
    if (stage.ends_with("Batch") || stage == "Unbatch") stream.batch = argument(node, "batch_size");
    if (stage.ends_with("Batch") && stream.length && stream.batch > 0)
      stream.length = (*stream.length - 1) / *stream.batch + 1;
    streams_[node] = stream;
  }

  Size element(NodeId node) {
    std::vector<Shape> shapes = typed_.attr(node, "output_shapes").shapes();
    std::vector<TensorType> types = typed_.attr(node, "output_types").types();
    if (types.empty()) types = typed_.attr(node, "Toutput_types").types();
    if (types.empty() || types.size() != shapes.size()) return Size::unknown();
    Size total;
    for (size_t i = 0; i < types.size(); ++i) {
      if (shapes[i].rank() > 0 && shapes[i][0] == kUnknownDim)
        shapes[i][0] = streams_[node].batch.value_or(kUnknownDim);
      total += Size::exactly(shapes[i].bytes(types[i].dtype));
    }
    return total;
  }

  Size elements(NodeId node, std::optional<int64_t> count) {
    if (!count) return Size::unknown();
    return element(node) * std::min(*count, streams_[node].length.value_or(*count));
  }

  Size held_by(NodeId node) {
    if (const auto given = sizes_.given(node)) return Size::exactly(given);
    const std::string_view stage = stage_of(graph_.op(node));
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
      if (calls && stage == "MapAndBatch" && streams_[node].batch > 0)
        calls = *calls / *streams_[node].batch + 1;
      return elements(node, calls);
    }
    if (is_one_of(stage, "FixedLengthRecord TFRecord TextLine"))
      return Size::exactly(argument(node, "buffer_size"));
    if (stage == "Cache" && inputs.size() > 1) {
      // With a file name, it is on disk.
      return shaped_.bytes(inputs[1]) > 0 ? Size() : elements(node, streams_[node].length);
    }
    return Size::unknown();
  }

  const ShapedGraph& shaped_;
  const TypedGraph& typed_;
  const Graph& graph_;
  const TensorSizes& sizes_;
  std::map<NodeId, Stream> streams_;
};

}  // namespace

Size dataset_buffers(const ShapedGraph& shaped, const TensorSizes& sizes, NodeId last) {
  return Pipeline(shaped, sizes).buffers(last);
}

}  // namespace graphplace
