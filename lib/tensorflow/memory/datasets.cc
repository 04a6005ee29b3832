#include "tensorflow/memory/residents.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "analysis/memory/step_memory.h"
#include "base/text.h"
#include "tensorflow/ops/ops.h"
#include "tensorflow/shapes/datasets.h"

namespace graphplace::tf {
namespace {

// They hand on what they are given, and keep none of it.
constexpr std::string_view kHandsOn =
    "AssertCardinality AssertNext AutoShard Concatenate DirectedInterleave Filter Finalize FlatMap "
    "IgnoreErrors Interleave MaxIntraOpParallelism Model NonSerializable Optimize Options "
    "PrivateThreadPool Repeat Sampling Shard Skip Take TakeWhile ThreadPool Zip";
// They make each element anew, and keep none of it.
constexpr std::string_view kMakes = "Batch Map PaddedBatch Random Range Rebatch Scan Unbatch";

// What TensorFlow spends on a buffered tensor beside its data: 204 bytes in all for an int64.
constexpr int64_t kTensorOverhead = 196;
// A shuffle makes room for all its places at once, however short the dataset is.
constexpr int64_t kShufflePlace = 24;

using Parts = std::vector<Size>;

Size sum_of(const Parts& parts) { return std::accumulate(parts.begin(), parts.end(), Size()); }

class Pipelines {
 public:
  Pipelines(const ShapedGraph& shaped, const TensorSizes& sizes)
      : shaped_(shaped), typed_(shaped.typed), graph_(shaped.graph()), sizes_(sizes) {
    for (const NodeId node : graph_.order()) {
      if (!shaped.shapes.datasets.contains(node)) continue;
      stages_[node].position = stages_.size();
      stages_[node].length = length_of(node);
      run_functions(node);
      size_element(node);
    }
  }

  // A stage that is used twice has two iterators, which share only its data.
  Size buffers(Port last) const {
    Size total = stages_.contains(dataset_behind(graph_, last)) ? Size() : Size::unknown();
    // Graph::upstream() would cost the whole graph for each iterator.
    std::set<NodeId> seen;
    std::map<size_t, NodeId, std::greater<>> last_first;
    for (std::vector<NodeId> pending = {last.node}; !pending.empty();) {
      const NodeId node = pending.back();
      pending.pop_back();
      if (!seen.insert(node).second) continue;
      for (const Port& input : graph_.inputs(node)) {
        if (input.slot == kControl || typed_.type(input).dtype == DType::variant)
          pending.push_back(input.node);
      }
      if (stages_.contains(node)) last_first[stages_.at(node).position] = node;
    }
    std::map<NodeId, int64_t> iterators;
    for (const auto& [position, node] : last_first) {
      const std::string_view stage = dataset_stage(graph_.op(node));
      const int64_t count = std::max<int64_t>(iterators[node], 1);
      NodeId before = kNoNode;
      for (const Port& input : graph_.data_inputs(node)) {
        const NodeId source = dataset_behind(graph_, input);
        // It is done with its first input before it starts on the second.
        if (std::exchange(before, source) != source || stage != "Concatenate")
          iterators[source] = saturating_sum(iterators[source], count);
      }
      const bool is_shared = is_one_of(stage, "Cache SparseTensorSlice Tensor TensorSlice");
      const Size captured = total_size(inputs_named(typed_, node, "*other_arguments"));
      const auto given = sizes_.given(node);
      total +=
          given ? Size::exactly(given)
                : buffered_by(node) * (is_shared ? 1 : count) + in_flight(node) * count + captured;
    }
    return total;
  }

 private:
  struct Stage {
    size_t position = 0;            // After all its sources.
    std::optional<int64_t> length;  // How many elements it yields at most.
    Parts element;
    Size call;  // What one call of its functions holds at its peak.
    Parts results;
  };

  // A scalar argument. A negative one asks TensorFlow to tune it as it runs.
  std::optional<int64_t> argument(NodeId node, std::string_view name) const {
    for (const Port& input : inputs_named(typed_, node, name)) {
      const Values values = shaped_.facts(input).values.value_or(Values());
      if (values.size() == 1 && values[0] >= 0) return values[0];
    }
    return std::nullopt;
  }

  const Stage& source_of(NodeId node) const {
    static const Stage kUnknown{.element = {Size::unknown()}};
    const auto inputs = graph_.data_inputs(node);
    const auto found =
        inputs.empty() ? stages_.end() : stages_.find(dataset_behind(graph_, inputs[0]));
    return found == stages_.end() ? kUnknown : found->second;
  }

  std::optional<int64_t> length_of(NodeId node) const {
    const std::string_view stage = dataset_stage(graph_.op(node));
    const std::optional<int64_t> before = source_of(node).length, count = argument(node, "count");
    const Shape sliced = shaped_.input_shape(node, 0);
    if (stage == "TensorSlice" && sliced.size_along(0) > 0) return sliced[0];
    if (stage == "Range") {
      const auto start = argument(node, "start"), stop = argument(node, "stop"),
                 step = argument(node, "step");
      if (!start || !stop || step <= 0) return std::nullopt;
      return stop > start ? (*stop - *start - 1) / *step + 1 : 0;
    }
    if (stage == "Take" && count) return std::min(*count, before.value_or(*count));
    if (stage == "Repeat") return checked_product(before, count);
    if (is_one_of(stage, "Cache Filter Map Options ParallelMap Prefetch Shard Shuffle Skip Take"))
      return before;
    // Its own rows, as --batch may stand for its argument.
    const auto& parts = shaped_.shapes.datasets.at(node).element.parts;
    const bool batches = is_one_of(stage, "Batch MapAndBatch PaddedBatch ParallelBatch");
    const Dim rows = batches && !parts.empty() ? parts[0].bound.size_along(0) : kUnknownDim;
    return before && rows > 0 ? std::optional((*before - 1) / rows + 1) : std::nullopt;
  }

  // Runs the function on a CPU of its own. One that returns a dataset keeps that open.
  static Size run_function(const DatasetFunction& function, const Shapes& shapes,
                           const Parts& arguments, Parts& results) {
    const ShapedGraph shaped{function.typed, shapes};
    const Graph& graph = shaped.graph();
    GivenSizes text;
    for (NodeId node = 0; node < std::min<NodeId>(graph.size(), std::ssize(arguments)); ++node) {
      const Port argument{function.arguments[node], 0};
      if (arguments[node].most && function.typed.type(argument).dtype == DType::string)
        text[argument] = *arguments[node].most;
    }
    const TensorSizes sizes(shaped, text);
    const Cluster host = Cluster::one_host(0);
    const Placement placement{std::vector<Decision>(graph.size(), {.device = 0})};
    const PlacedGraph placed(shaped, host, placement);
    const Step step = StepMaker(function.model).step("", "", function.model.sinks());
    const DeviceMemory memory = count_step(Holdings(placed, sizes), step).devices[0];
    Size peak = memory.constants + memory.activity.peak;
    if (!memory.activity.left_out.unbounded.empty()) peak.most.reset();
    results.clear();
    for (const NodeId result : function.results) {
      results.push_back(sizes.of({result, 0}));
      if (!shapes.datasets.contains(dataset_behind(graph, {result, 0}))) continue;
      const Pipelines inner(shaped, sizes);
      results = inner.stages_.at(dataset_behind(graph, {result, 0})).element;
      return peak + inner.buffers({result, 0});
    }
    return peak;
  }

  void run_functions(NodeId node) {
    Stage& stage = stages_[node];
    for (const auto& function : shaped_.shapes.datasets.at(node).functions) {
      if (!function) {
        stage.call += Size::unknown();
        continue;
      }
      Parts arguments = source_of(node).element;
      if (dataset_stage(graph_.op(node)) == "Scan" || arguments.size() > function->arguments.size())
        arguments.clear();
      Size peak = run_function(*function, function->shapes, arguments, stage.results);
      if (function->largest)
        peak.most = run_function(*function, *function->largest, arguments, stage.results).most;
      stage.call += peak;
    }
  }

  // Shapes tell all but the length of text, which is carried along from constants.
  void size_element(NodeId node) {
    const std::vector<DatasetElement::Part>& parts = shaped_.shapes.datasets.at(node).element.parts;
    const std::string_view name = dataset_stage(graph_.op(node));
    const auto inputs = graph_.data_inputs(node);
    Stage& stage = stages_[node];
    const bool batches = batch_size_input(graph_.op(node), inputs.size()).has_value();
    const bool maps = mentions(name, "Map") || mentions(name, "Interleave");
    const Parts& source = maps ? stage.results : source_of(node).element;
    if (parts.empty()) stage.element = {Size::unknown()};
    for (size_t i = 0; i < parts.size(); ++i) {
      const auto& [dtype, shape, bound] = parts[i];
      Size size{shape.bytes(dtype).value_or(0), bound.bytes(dtype)};
      if (dtype == DType::string && name.starts_with("Tensor") && i < inputs.size()) {
        const Dim rows = name == "Tensor" ? 1 : shaped_.shape(inputs[i]).size_along(0);
        if (const auto all = sizes_.of(inputs[i]).most; all && rows > 0)
          size.most = *all / rows + kStringBytes * (bound.elements().value_or(0) + 1);
      } else if (dtype == DType::string && source.size() == parts.size() &&
                 (batches || maps || keeps_elements(name))) {
        size.most = bound.size_along(0) == kUnknownDim && batches
                        ? std::nullopt
                        : checked_product(source[i].most, batches ? bound[0] : 1);
      }
      stage.element.push_back(size);
    }
  }

  static Size in_buffer(const Parts& element) {
    return sum_of(element) + Size::exactly(kTensorOverhead * std::ssize(element));
  }

  Size elements(NodeId node, std::optional<int64_t> count) const {
    if (!count) return Size::unknown();
    const Stage& stage = stages_.at(node);
    return in_buffer(stage.element) * std::min(*count, stage.length.value_or(*count));
  }

  Size total_size(std::span<const Port> tensors) const {
    Size total;
    for (const Port& tensor : tensors) total += sizes_.of(tensor);
    return total;
  }

  // What it takes to make the next element.
  Size in_flight(NodeId node) const {
    const std::string_view name = dataset_stage(graph_.op(node));
    const Stage& stage = stages_.at(node);
    const bool is_parallel = name.starts_with("Parallel") || name == "MapAndBatch";
    const auto calls = name.ends_with("Interleave") ? argument(node, "cycle_length")
                       : is_parallel                ? argument(node, "num_parallel_calls")
                                                    : 1;
    Size total = calls || stage.call.most == 0 ? stage.call * calls.value_or(0)
                                               : stage.call + Size::unknown();
    // A map's result is part of what its function holds, or else was made by an earlier stage.
    if (is_one_of(name, kHandsOn) || keeps_elements(name) ||
        is_one_of(name, "Map ParallelMap Scan"))
      return total;
    total += sum_of(stage.element);
    // A batch is copied together once all its rows are there.
    if (is_one_of(name, "Batch PaddedBatch ParallelBatch")) {
      const auto& parts = shaped_.shapes.datasets.at(node).element.parts;
      const Dim rows = parts.empty() ? kUnknownDim : parts[0].shape.size_along(0);
      const Dim most = parts.empty() ? kUnknownDim : parts[0].bound.size_along(0);
      const Size overhead = Size::exactly(kTensorOverhead * std::ssize(parts));
      total += sum_of(stage.element);
      total += Size{(overhead * std::max<Dim>(rows, 0)).least,
                    most < 0 ? std::nullopt : (overhead * most).most};
    }
    return total;
  }

  Size buffered_by(NodeId node) const {
    const std::string_view stage = dataset_stage(graph_.op(node));
    const auto inputs = graph_.data_inputs(node);
    if (is_one_of(stage, kHandsOn) || is_one_of(stage, kMakes)) return {};
    if (is_one_of(stage, "Tensor TensorSlice SparseTensorSlice")) return total_size(inputs);
    const std::optional<int64_t> size = argument(node, "buffer_size");
    if (stage == "Prefetch") return elements(node, size);
    if (is_one_of(stage, "Shuffle ShuffleAndRepeat")) {
      const int64_t empty = size.value_or(0) - stages_.at(node).length.value_or(size.value_or(0));
      return elements(node, size) + Size::exactly(kShufflePlace) * std::max<int64_t>(empty, 0);
    }
    if (is_one_of(stage, "MapAndBatch ParallelBatch ParallelMap ParseExample")) {
      auto calls = argument(node, "num_parallel_calls");
      // Its calls are for single examples, and it works one batch ahead.
      if (const auto batch = argument(node, "batch_size");
          calls && batch > 0 && stage == "MapAndBatch")
        calls = *calls / *batch + 1;
      return elements(node, calls);
    }
    if (is_one_of(stage, "FixedLengthRecord TFRecord TextLine")) return Size::exactly(size);
    if (stage == "Cache" && inputs.size() > 1) {
      // With a file name, it is on disk.
      return shaped_.bytes(inputs[1]) > 0 ? Size() : elements(node, stages_.at(node).length);
    }
    return Size::unknown();
  }

  ShapedGraph shaped_;
  const TypedGraph& typed_;
  const Graph& graph_;
  const TensorSizes& sizes_;
  std::map<NodeId, Stage> stages_;
};

}  // namespace

std::map<Port, Size> dataset_buffers(const ShapedGraph& shaped, const TensorSizes& sizes,
                                     const std::set<Port>& datasets) {
  if (datasets.empty()) return {};
  const Pipelines pipelines(shaped, sizes);
  std::map<Port, Size> buffers;
  for (const Port& last : datasets) buffers[last] = pipelines.buffers(last);
  return buffers;
}

}  // namespace graphplace::tf
