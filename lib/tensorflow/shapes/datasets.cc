#include "tensorflow/shapes/datasets.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/functions/lower.h"
#include "tensorflow/ops/ops.h"

namespace graphplace::tf {
namespace {

using Part = DatasetElement::Part;
using Parts = std::vector<Part>;

// Functions that make datasets may nest, and call each other any number of times.
constexpr int kDeepestFunction = 8;
constexpr int64_t kMostFunctionNodes = 1'000'000;

Shape larger_bound(const Shape& a, const Shape& b) {
  return shapes::join(TensorFacts{a}, TensorFacts{b}, shapes::JoinMode::bounds).shape;
}

DatasetElement either(DatasetElement a, const DatasetElement& b) {
  if (a.parts.size() != b.parts.size()) return {};
  for (size_t i = 0; i < a.parts.size(); ++i) {
    a.parts[i].shape = relax(a.parts[i].shape, b.parts[i].shape);
    a.parts[i].bound = larger_bound(a.parts[i].bound, b.parts[i].bound);
  }
  a.takes_batch |= b.takes_batch;
  a.stated_batch = std::max(a.stated_batch, b.stated_batch);
  return a;
}

class StageShaper {
 public:
  StageShaper(const ShapedGraph& shaped, const InputShapes& inputs, int depth, int64_t& budget,
              int64_t outer_batch = 0)
      : shaped_(shaped),
        typed_(shaped.typed),
        graph_(shaped.graph()),
        inputs_(inputs),
        depth_(depth),
        budget_(budget),
        outer_batch_(outer_batch) {}

  // --batch stands for the last batching stage before each of `ends`.
  Datasets run(std::vector<NodeId> ends) && {
    while (!ends.empty()) {
      const NodeId node = ends.back();
      ends.pop_back();
      if (!typed_.is_dataset(node) || !reaches_end_.insert(node).second ||
          batch_size_input(graph_.op(node), graph_.data_inputs(node).size()))
        continue;
      if (dataset_stage(graph_.op(node)) == "Unbatch") continue;
      for (const Port& input : graph_.data_inputs(node))
        ends.push_back(dataset_behind(graph_, input));
    }
    for (const NodeId node : graph_.order()) {
      if (!typed_.is_dataset(node)) continue;
      DatasetStage& stage = stages_[node];
      stage.element = yielded_by(node, stage);
      complete(node, stage.element);
    }
    return std::move(stages_);
  }

 private:
  Part part_of(Port tensor) const {
    const NodeId owner = shaped_.facts(tensor).handle_of;
    const DType dtype = typed_.type(tensor).dtype;
    if (dtype != DType::resource) return {dtype, shaped_.shape(tensor), shaped_.bound(tensor)};
    const bool is_variable = owner != kNoNode && graph_.is_variable(owner);
    const Shape held = is_variable ? shaped_.variable_shape(owner) : Shape();
    return {dtype, held, held};
  }

  Parts parts_named(NodeId node, std::string_view argument) const {
    Parts parts;
    for (const Port& input : inputs_named(typed_, node, argument)) parts.push_back(part_of(input));
    return parts;
  }

  std::vector<DatasetElement> sources_of(NodeId node) const {
    std::vector<DatasetElement> sources;
    for (const Port& input : graph_.data_inputs(node)) {
      if (typed_.type(input).dtype != DType::variant) continue;
      const auto found = stages_.find(dataset_behind(graph_, input));
      sources.push_back(found == stages_.end() ? DatasetElement() : found->second.element);
    }
    return sources;
  }

  DatasetElement yielded_by(NodeId node, DatasetStage& stage) {
    const std::string_view name = dataset_stage(graph_.op(node));
    if (name == "Tensor" || name == "TensorSlice") {
      const DatasetElement whole{parts_named(node, "components")};
      return name == "Tensor" ? whole : rows_of(whole);
    }
    const std::vector<DatasetElement> sources = sources_of(node);
    DatasetElement source = sources.empty() ? DatasetElement() : sources[0];
    DatasetElement made = call_functions(node, source, stage);
    if (keeps_elements(name)) return source;
    if (name == "Unbatch") return rows_of(source);
    if (name == "Concatenate" && sources.size() == 2) return either(source, sources[1]);
    if (name == "DirectedInterleave" && sources.size() > 1) {
      made = sources[1];
      for (size_t i = 2; i < sources.size(); ++i) made = either(made, sources[i]);
    } else if (name == "Zip") {
      for (const DatasetElement& each : sources) {
        made.parts.insert(made.parts.end(), each.parts.begin(), each.parts.end());
        made.takes_batch |= each.takes_batch;
        made.stated_batch = std::max(made.stated_batch, each.stated_batch);
      }
    } else if (name == "ParseExample" && source.parts.size() == 1) {
      made = source;
      made.parts = declared(node);
      for (Part& part : made.parts) {
        part.shape = source.parts[0].shape + part.shape.slice(source.parts[0].shape.rank());
        part.bound = source.parts[0].bound + part.bound.slice(source.parts[0].bound.rank());
      }
    }
    const auto size_input = batch_size_input(graph_.op(node), graph_.data_inputs(node).size());
    if (!size_input) return made;
    // Rebatch spreads each batch over the replicas, so no piece is larger.
    if (graph_.op(node).ends_with("RebatchDataset")) return {};
    return batched(node,
                   name == "Rebatch"       ? rows_of(source)
                   : name == "MapAndBatch" ? made
                                           : source,
                   graph_.data_inputs(node)[*size_input]);
  }

  static DatasetElement rows_of(DatasetElement element) {
    for (Part& part : element.parts) part = {part.dtype, part.shape.slice(1), part.bound.slice(1)};
    return {std::move(element.parts)};
  }

  DatasetElement batched(NodeId node, DatasetElement element, Port size) const {
    const Values sizes = shaped_.facts(size).values.value_or(Values());
    const Dim stated =
        sizes.empty() || std::ranges::min(sizes) <= 0 ? kUnknownDim : std::ranges::max(sizes);
    const Parts own = declared(node);
    if (element.parts.size() != own.size()) element = rows_of({own});
    element = {std::move(element.parts)};
    // The last batch may be smaller, unless the stage drops it.
    Dim rows = own.empty() ? kUnknownDim : own[0].shape.size_along(0),
        most = std::max(rows, stated);
    if (rows == kUnknownDim && reaches_end_.contains(node)) {
      element.takes_batch = true;
      // A default or a table of sizes states one too, though it bounds nothing.
      const Dim named =
          std::max({stated, batch_of_stage(shaped_, node), sizes.empty() ? outer_batch_ : 0});
      if (named > 0) element.stated_batch = named;
      if (inputs_.batch) rows = most = inputs_.batch_for(named);
    }
    const bool pads = dataset_stage(graph_.op(node)) == "PaddedBatch";
    for (size_t i = 0; i < own.size(); ++i) {
      Part& part = element.parts[i];
      const auto with_rows = [&](Dim count, const Shape& row) {
        Shape shape = Shape{count} + row;
        for (int axis = 1; pads && axis < shape.rank(); ++axis) {
          const int64_t length = padded_length(node, i, axis - 1);
          if (length != -1) shape[axis] = length == kUnknownValue ? kUnknownDim : length;
        }
        return shape;
      };
      part = {part.dtype, with_rows(rows, part.shape), with_rows(most, part.bound)};
    }
    return element;
  }

  // -1 stands for the longest row.
  int64_t padded_length(NodeId node, size_t part, size_t axis) const {
    const auto inputs = graph_.data_inputs(node);
    const Values lengths = part + 2 < inputs.size()
                               ? shaped_.facts(inputs[part + 2]).values.value_or(Values())
                               : Values();
    return axis < lengths.size() && lengths[axis] >= -1 ? lengths[axis] : kUnknownValue;
  }

  Parts declared(NodeId node) const {
    const std::vector<Shape> shapes = typed_.attr(node, "output_shapes").shapes();
    std::vector<TensorType> types = typed_.attr(node, "output_types").types();
    if (types.empty()) types = typed_.attr(node, "Toutput_types").types();
    const std::string_view name = dataset_stage(graph_.op(node));
    if (is_one_of(name, "FixedLengthRecord TFRecord TextLine"))
      return {{DType::string, Shape::scalar(), Shape::scalar()}};
    Parts parts;
    for (size_t i = 0; i < types.size() && types.size() == shapes.size(); ++i)
      parts.push_back({types[i].dtype, shapes[i], shapes[i]});
    return parts;
  }

  // The stage's own attributes count where the two disagree.
  void complete(NodeId node, DatasetElement& element) const {
    Parts parts = declared(node);
    if (parts.empty()) return;
    for (size_t i = 0; parts.size() == element.parts.size() && i < parts.size(); ++i) {
      parts[i].shape = unify(parts[i].shape, element.parts[i].shape).value_or(parts[i].shape);
      parts[i].bound = unify(parts[i].shape, element.parts[i].bound).value_or(parts[i].shape);
    }
    element.parts = std::move(parts);
  }

  // Gives what the last of them returns, or the elements of the dataset that one returns.
  DatasetElement call_functions(NodeId node, const DatasetElement& source, DatasetStage& stage) {
    DatasetElement made;
    for_each_attr(graph_.attrs(node), [&](std::string_view attr, const Attr& value) {
      if (attr.starts_with('_')) return;
      for (const std::string_view reference : function_references(value)) {
        const Parts state = parts_named(node, "initial_state");
        Parts arguments = state;
        const bool takes_element = is_one_of(attr, "f key_func predicate");
        if (takes_element)
          arguments.insert(arguments.end(), source.parts.begin(), source.parts.end());
        Parts captured = parts_named(node, "other_arguments");
        if (captured.empty()) captured = parts_named(node, std::string(attr) + "_other_arguments");
        const auto function = call(node, reference, arguments, captured);
        stage.functions.push_back(function);
        if (function && (attr == "f" || attr == "reduce_func"))
          made = results_of(*function, state.size(), source);
      }
    });
    return made;
  }

  static DatasetElement results_of(const DatasetFunction& function, size_t first,
                                   const DatasetElement& source) {
    const ShapedGraph certain{function.typed, function.shapes};
    const ShapedGraph largest{function.typed,
                              function.largest ? *function.largest : function.shapes};
    DatasetElement element{{}, source.takes_batch, source.stated_batch};
    for (size_t i = first; i < function.results.size(); ++i) {
      const Port result{function.results[i], 0};
      const NodeId inner = dataset_behind(function.model.graph, result);
      if (function.results.size() == 1 && certain.shapes.datasets.contains(inner)) {
        DatasetElement yielded = certain.shapes.datasets.at(inner).element;
        const DatasetElement& bounded = largest.shapes.datasets.at(inner).element;
        for (size_t k = 0; k < std::min(yielded.parts.size(), bounded.parts.size()); ++k)
          yielded.parts[k].bound = bounded.parts[k].bound;
        return yielded;
      }
      element.parts.push_back(
          {function.typed.type(result).dtype, certain.shape(result), largest.bound(result)});
    }
    return element;
  }

  // The arguments come first, and what the function captures last.
  std::shared_ptr<const DatasetFunction> call(NodeId node, std::string_view reference,
                                              const Parts& arguments, const Parts& captured) {
    if (depth_ == kDeepestFunction || budget_ < 0) return nullptr;
    std::optional<StandaloneFunction> body =
        standalone_function(typed_.model(), with_catalog(typed_).catalog(), reference);
    if (!body || arguments.size() + captured.size() > body->arguments.size()) return nullptr;
    const auto function =
        std::make_shared<DatasetFunction>(std::move(body->model), with_catalog(typed_).catalog());
    function->arguments = body->arguments;
    function->results = body->results;
    constexpr int64_t kNodesOfACall = 100;
    budget_ -= kNodesOfACall + function->model.graph.size();
    InputShapes certain{.iterations = inputs_.iterations,
                        .ignores_annotations = inputs_.ignores_annotations};
    InputShapes largest = certain;
    for (size_t i = 0; i < arguments.size() + captured.size(); ++i) {
      const bool is_captured = i >= arguments.size();
      const Part& part = is_captured ? captured[i - arguments.size()] : arguments[i];
      const size_t place =
          is_captured ? body->arguments.size() - arguments.size() - captured.size() + i : i;
      const Port port{body->arguments[place], 0};
      if (part.dtype == DType::resource && !function->model.graph.is_variable(port.node)) continue;
      const bool is_variable = part.dtype == DType::resource;
      (is_variable ? certain.assumed : certain.fixed)[port] = part.shape;
      (is_variable ? largest.assumed : largest.fixed)[port] = part.bound;
    }
    function->shapes = infer_with_datasets(*function, certain, node);
    if (largest.fixed != certain.fixed)
      function->largest = infer_with_datasets(*function, largest, node);
    return function;
  }

  Shapes infer_with_datasets(const DatasetFunction& function, const InputShapes& given,
                             NodeId caller) {
    Shapes shapes = infer_tensors(function.typed, given);
    std::vector<NodeId> ends;
    if (reaches_end_.contains(caller) && function.results.size() == 1)
      ends.push_back(dataset_behind(function.model.graph, {function.results[0], 0}));
    const int64_t batch =
        ends.empty() ? 0 : std::max(outer_batch_, batch_of_stage(shaped_, caller));
    shapes.datasets =
        StageShaper({function.typed, shapes}, inputs_, depth_ + 1, budget_, batch).run(ends);
    return shapes;
  }

  const ShapedGraph shaped_;
  const TypedGraph& typed_;
  const Graph& graph_;
  const InputShapes& inputs_;
  int depth_;
  int64_t& budget_;
  int64_t outer_batch_;           // What the stage that calls this function states.
  std::set<NodeId> reaches_end_;  // With no batching stage after them.
  Datasets stages_;
};

// Each dataset that an iterator is made from, with that iterator.
std::vector<std::pair<NodeId, NodeId>> iterated(const ShapedGraph& shaped) {
  const Graph& graph = shaped.graph();
  std::vector<std::pair<NodeId, NodeId>> pairs;
  for (NodeId node = 0; node < graph.size(); ++node) {
    const auto inputs = graph.data_inputs(node);
    if (inputs.size() >= 2 && is_one_of(graph.op(node), "MakeIterator MultiDeviceIteratorInit"))
      pairs.emplace_back(dataset_behind(graph, inputs[0]), shaped.facts(inputs[1]).handle_of);
  }
  return pairs;
}

}  // namespace

Datasets find_datasets(const ShapedGraph& shaped, const InputShapes& inputs) {
  const std::vector<std::string_view>& ops = shaped.graph().ops().names();
  if (std::ranges::none_of(ops, [](std::string_view op) { return mentions(op, "Dataset"); }))
    return {};
  std::vector<NodeId> ends;
  for (const auto& pair : iterated(shaped)) ends.push_back(pair.first);
  int64_t budget = kMostFunctionNodes;
  return StageShaper(shaped, inputs, 0, budget).run(ends);
}

std::map<NodeId, DatasetElement> iterator_elements(const ShapedGraph& shaped,
                                                   const Datasets& datasets) {
  std::map<NodeId, DatasetElement> elements;
  if (datasets.empty()) return elements;
  for (const auto& [dataset, iterator] : iterated(shaped)) {
    const auto found = datasets.find(dataset);
    const DatasetElement own = found == datasets.end() ? DatasetElement() : found->second.element;
    // A handle that is fed may be any iterator's.
    for (const NodeId key : {iterator, kNoNode}) {
      const auto [entry, is_new] = elements.try_emplace(key, own);
      if (!is_new) entry->second = either(entry->second, own);
    }
  }
  return elements;
}

std::string_view dataset_stage(std::string_view op) {
  if (op.starts_with("Experimental")) op.remove_prefix(std::string_view("Experimental").size());
  return op.substr(0, op.rfind("Dataset"));
}

bool keeps_elements(std::string_view stage) {
  return is_one_of(
      stage,
      "AssertCardinality AssertNext AutoShard Cache Filter Finalize GlobalShuffle IgnoreErrors "
      "MaxIntraOpParallelism Model NonSerializable Optimize Options Prefetch PrivateThreadPool "
      "Repeat Sampling Shard Shuffle ShuffleAndRepeat Skip Sleep Snapshot Take TakeWhile "
      "ThreadPool Unique");
}

std::optional<size_t> batch_size_input(std::string_view op, size_t inputs) {
  if (!mentions(op, "Dataset")) return std::nullopt;
  const std::string_view stage = dataset_stage(op);
  if (stage == "MapAndBatch") return inputs > 3 ? std::optional(inputs - 3) : std::nullopt;
  return inputs > 1 && (stage.ends_with("Batch") || stage == "Rebatch") ? std::optional<size_t>(1)
                                                                        : std::nullopt;
}

NodeId dataset_behind(const Graph& graph, Port tensor) {
  while (is_one_of(graph.op(tensor.node), "Identity IdentityN") &&
         tensor.slot < std::ssize(graph.data_inputs(tensor.node)))
    tensor = graph.data_inputs(tensor.node)[tensor.slot];
  return tensor.node;
}

}  // namespace graphplace::tf
