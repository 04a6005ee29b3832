#include "tensorflow/deploy/clones/roles.h"

#include <algorithm>

#include "base/disjoint_sets.h"
#include "base/text.h"
#include "tensorflow/catalog/catalog_graph.h"
#include "tensorflow/passes/editing.h"
#include "tensorflow/steps/training.h"

namespace graphplace::tf::deploy {
namespace {

// Clones share a larger constant, so that the file holds it once.
constexpr int64_t kMostRepeatedBytes = 4096;

// tf.gradients names its nodes SCOPE/FORWARD_grad/OP.
bool is_named_as_gradient(const Graph& graph, NodeId node) {
  const std::string_view name = graph.name(node);
  if (name.find("grad") == std::string_view::npos) return false;
  if (!gradient_scope(name).empty()) return true;
  const size_t end = name.rfind("_grad/");
  if (end == std::string_view::npos) return false;
  for (size_t slash = name.find('/'); slash < end; slash = name.find('/', slash + 1)) {
    if (graph.find(name.substr(slash + 1, end - slash - 1)) != kNoNode) return true;
  }
  return false;
}

std::vector<NodeId> find_units(const TypedGraph& typed, const Loops& loops) {
  const Graph& graph = typed.graph();
  std::vector<bool> is_member(graph.size());
  DisjointSets sets(graph.size());
  for (const NodeId node : graph.order()) {
    is_member[node] = loops.of(node) != kOutermost || loops.after(node) != kOutermost ||
                      is_container_op(graph.op(node));
    for (const Port& input : graph.data_inputs(node)) {
      const DType dtype = typed.type(input).dtype;
      if (is_member[input.node] && (dtype == DType::resource || dtype == DType::variant))
        is_member[node] = true;
    }
  }
  for (NodeId node = 0; node < graph.size(); ++node) {
    for (const Port& input : graph.inputs(node)) {
      if (is_member[node] && is_member[input.node]) sets.join(node, input.node);
    }
  }
  std::vector<NodeId> units(graph.size(), kNoNode);
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (is_member[node]) units[node] = sets.find(node);
  }
  return units;
}

}  // namespace

Roles::Roles(const TypedGraph& typed)
    : typed(typed),
      graph(typed.graph()),
      loops(typed.model()),
      is_gradient(graph.size()),
      unit(find_units(typed, loops)) {
  std::vector<NodeId> gradients;
  for (const NodeId node : graph.order()) {
    const auto inputs = graph.data_inputs(node);
    const bool adds_gradients =
        graph.op(node) == "AddN" &&
        std::ranges::all_of(inputs, [&](Port input) { return is_gradient[input.node]; });
    is_gradient[node] = adds_gradients || is_named_as_gradient(graph, node);
    if (is_gradient[node]) gradients.push_back(node);
  }
  has_gradients = !gradients.empty();
  trains = graph.upstream(gradients);
  // A forward loop waits for the stacks that its gradient adds to it.
  mark_whole_units(trains);
  std::vector<NodeId> results;
  for (const NodeId node : gradients) {
    for (const Use& use : graph.uses(node)) {
      if (!trains[use.consumer]) results.push_back(use.consumer);
    }
  }
  optimizes = graph.downstream(results);
}

void Roles::mark_whole_units(std::vector<bool>& marks) const {
  const auto members = nodes_where(graph, [&](NodeId node) { return is_in_unit(node); });
  for (const NodeId node : members) marks[unit[node]] = marks[unit[node]] || marks[node];
  for (const NodeId node : members) marks[node] = marks[unit[node]];
}

bool Roles::has_effect(NodeId node) const {
  const std::string_view op = graph.op(node);
  if (is_summary_op(op)) return true;
  if (is_random_op(op) || is_container_op(op) || is_lookup_op(op) || op.starts_with("CudnnRNN") ||
      op.starts_with("LookupTableFind") ||
      is_one_of(op, "ReadVariableOp VariableShape Assert Print CheckNumerics RefSwitch RefEnter")) {
    return false;
  }
  const OpDef* definition = with_catalog(typed).definition(node);
  return (definition != nullptr && definition->is_stateful) ||
         std::ranges::any_of(typed.declared_inputs(node), &TensorType::is_ref);
}

bool Roles::is_repeatable(NodeId node) const {
  const std::string_view op = graph.op(node);
  if (op == "Const") {
    return !typed.model().has_weights_elsewhere &&
           graph.attr(node, "value").tensor().bytes().value_or(0) <= kMostRepeatedBytes;
  }
  return unit[node] == kNoNode && !graph.data_inputs(node).empty() && !has_effect(node) &&
         !is_random_op(op) && !graph.record(node).can_be_fed() && !is_snapshot(graph, node) &&
         !typed.is_call(node) && !typed.is_assumed(node);
}

bool is_random_op(std::string_view op) {
  return (op.starts_with("Random") && op.find("Queue") == std::string_view::npos &&
          op.find("Dataset") == std::string_view::npos) ||
         op.ends_with("TruncatedNormal") || op.ends_with("CandidateSampler") || op == "Multinomial";
}

bool is_stateless_random_op(std::string_view op) {
  return op.starts_with("StatelessRandom") || op == "StatelessMultinomial" ||
         (op.starts_with("Stateless") && op.find("TruncatedNormal") != std::string_view::npos);
}

bool is_summary_op(std::string_view op) { return op.find("Summary") != std::string_view::npos; }

bool is_lookup_op(std::string_view op) {
  return is_one_of(op, "Gather GatherV2 GatherNd ResourceGather ResourceGatherNd");
}

bool is_container_op(std::string_view op) {
  return op.starts_with("TensorArray") || op.find("TensorList") != std::string_view::npos ||
         op.starts_with("Stack") || op.starts_with("Optional");
}

bool is_floating(DType dtype) {
  return is_real(dtype) || dtype == DType::float16 || dtype == DType::bfloat16 ||
         (dtype > DType::string && dtype_name(dtype).starts_with("complex"));
}

NodeId variable_behind(const Graph& graph, Port tensor) {
  NodeId node = tensor.node;
  while (is_one_of(graph.op(node), "Enter Identity RefEnter RefIdentity RefSwitch Switch") &&
         !graph.data_inputs(node).empty()) {
    node = graph.data_inputs(node)[0].node;
  }
  return graph.is_variable(node) ? node : kNoNode;
}

bool is_snapshot(const Graph& graph, NodeId node) {
  return graph.op(node) == "Identity" && graph.inputs(node).size() == 1 &&
         graph.is_variable(graph.inputs(node).front().node);
}

}  // namespace graphplace::tf::deploy
