// Finds the batch sizes that a graph states.
#include "tensorflow/shapes/datasets.h"

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "base/wire.h"
#include "tensorflow/catalog/attrs.h"

namespace graphplace::tf {
namespace {

// Their result is among the values of their first input, as a bucket's batch size is.
constexpr std::string_view kPicking =
    "Cast Gather GatherV2 Identity PlaceholderWithDefault Reshape StridedSlice";
constexpr int64_t kMostSizes = 4096;

int64_t largest_of(const std::optional<Values>& sizes) {
  return sizes && !sizes->empty() ? std::ranges::max(*sizes) : 0;
}

// Each gives 0 or less where no batch is stated.
class BatchFinder {
 public:
  explicit BatchFinder(const ShapedGraph& shaped)
      : shaped_(shaped), functions_(shaped.typed.model().functions) {}

  int64_t of_stage(NodeId stage) {
    const Graph& graph = shaped_.graph();
    const auto inputs = graph.data_inputs(stage);
    const auto index = batch_size_input(graph.op(stage), inputs.size());
    // The first Rebatch takes a number of replicas there.
    if (!index || graph.op(stage).ends_with("RebatchDataset")) return of_functions(stage);
    return batch_in_tensor(shaped_, inputs[*index]);
  }

 private:
  struct Body {
    int64_t batch = 0;
    bool is_given_batch = false;  // As an argument.
    std::vector<FunctionId> callees;
  };

  void add_callees(std::string_view attrs, std::vector<FunctionId>& callees) const {
    for_each_attr(attrs, [&](std::string_view, const Attr& value) {
      for (const std::string_view name : value.functions()) {
        if (const FunctionId id = functions_.find(name); id != kNoFunction) callees.push_back(id);
      }
    });
  }

  int64_t of_captures(NodeId stage) const {
    int64_t largest = 0;
    for (const Port& input : inputs_named(shaped_.typed, stage, "*other_arguments"))
      largest = std::max(largest, batch_in_tensor(shaped_, input));
    return largest;
  }

  int64_t of_functions(NodeId stage) {
    std::vector<FunctionId> pending;
    add_callees(shaped_.graph().attrs(stage), pending);
    std::set<FunctionId> seen;
    int64_t largest = 0;
    while (!pending.empty()) {
      const FunctionId function = pending.back();
      pending.pop_back();
      if (!seen.insert(function).second) continue;
      const auto [entry, is_new] = bodies_.try_emplace(function);
      if (is_new) entry->second = read_body(function);
      largest = std::max(largest, entry->second.batch);
      if (entry->second.is_given_batch) largest = std::max(largest, of_captures(stage));
      pending.insert(pending.end(), entry->second.callees.begin(), entry->second.callees.end());
    }
    return largest;
  }

  Body read_body(FunctionId function) const {
    const std::vector<std::string_view> nodes = function_nodes(functions_.definition(function));
    std::unordered_map<std::string_view, std::string_view> by_name;
    for (const std::string_view node : nodes) by_name[name_in(node)] = node;
    Body body;
    for (const std::string_view node : nodes) {
      add_callees(node, body.callees);
      std::vector<std::string_view> inputs = wire::all_bytes(node, node_field::kInput);
      std::erase_if(inputs, [](std::string_view input) { return input.starts_with('^'); });
      const std::string_view op = op_in(node);
      const auto index = batch_size_input(op, inputs.size());
      if (!index || op.ends_with("RebatchDataset")) continue;
      // The limit also ends a cycle.
      constexpr int kMostSteps = 16;
      std::string_view source;
      for (int step = 0; step < kMostSteps && !inputs.empty(); ++step) {
        const std::string_view input = inputs[step == 0 ? *index : 0];
        source = by_name[input.substr(0, input.find(':'))];
        if (!is_one_of(op_in(source), kPicking)) break;
        inputs = wire::all_bytes(source, node_field::kInput);
      }
      body.is_given_batch |= source.empty();
      body.batch = std::max(body.batch,
                            largest_of(find_attr(source, "value").tensor().integers(kMostSizes)));
    }
    return body;
  }

  const ShapedGraph& shaped_;
  const FunctionLibrary& functions_;
  std::unordered_map<FunctionId, Body> bodies_;
};

}  // namespace

int64_t batch_in_tensor(const ShapedGraph& shaped, Port size) {
  const Graph& graph = shaped.graph();
  while (largest_of(shaped.facts(size).values) <= 0 && is_one_of(graph.op(size.node), kPicking) &&
         !graph.data_inputs(size.node).empty())
    size = graph.data_inputs(size.node)[0];
  return largest_of(shaped.facts(size).values);
}

int64_t batch_of_stage(const ShapedGraph& shaped, NodeId stage) {
  return BatchFinder(shaped).of_stage(stage);
}

std::map<NodeId, int64_t> stated_batches(const ShapedGraph& inlined, const Graph& placed) {
  const Graph& graph = inlined.graph();
  BatchFinder finder(inlined);
  std::map<NodeId, int64_t> sizes;
  for (NodeId stage = 0; stage < graph.size(); ++stage) {
    const int64_t size = inlined.typed.is_dataset(stage) ? finder.of_stage(stage) : 0;
    if (size <= 0) continue;
    NodeId holder = stage;
    while (placed.find(graph.name(holder)) == kNoNode) holder = graph.origin(holder).source;
    int64_t& largest = sizes[placed.find(graph.name(holder))];
    largest = std::max(largest, size);
  }
  return sizes;
}

}  // namespace graphplace::tf
