#include "graph/model.h"

#include <fmt/core.h>

#include "base/text.h"
#include "graphplace/error.h"

namespace graphplace {

Model Model::with_graph(Graph edited, const std::vector<NodeId>& number) const {
  Model result{file,      std::move(edited), has_weights_elsewhere,
               functions, collections,       signatures,
               {},        queue_runner_ops,  save,
               restore,   checkpoint_path,   details};
  const auto carry_over = [&](NodeId& node) { node = node == kNoNode ? node : number[node]; };
  for (auto& [name, nodes] : result.collections) std::ranges::for_each(nodes, carry_over);
  for (auto& [name, signature] : result.signatures) {
    for (auto& input : signature.inputs) carry_over(input.second.node);
    for (Port& output : signature.outputs) carry_over(output.node);
    for (auto& input : signature.composite_inputs) {
      for (Port& part : input.second) carry_over(part.node);
    }
  }
  for (const NodeId node : signature_inputs) result.signature_inputs.insert(number[node]);
  for (NodeId& node : result.queue_runner_ops) carry_over(node);
  for (NodeId* node : {&result.save, &result.restore, &result.checkpoint_path}) carry_over(*node);
  return result;
}

const std::vector<NodeId>& Model::collection(std::string_view name) const {
  static const std::vector<NodeId> kEmpty;
  const auto found = collections.find(name);
  return found == collections.end() ? kEmpty : found->second;
}

std::string_view Model::written_op(NodeId node) const {
  if (const Attr captured = graph.attr(node, kCapturedAttr)) return captured.string();
  return is_stand_in(node) ? lowering->stand_ins.at(node) : graph.op(node);
}

std::vector<NodeId> Model::sinks() const {
  if (lowering) return lowering->sinks;
  return nodes_where(graph, [&](NodeId node) {
    return graph.uses(node).empty() && !graph.attr(node, kOnRequestAttr);
  });
}

bool Model::is_captured_variable(NodeId node) const {
  return graph.is_variable(node) && graph.attr(node, kCapturedAttr);
}

NodeId Model::require_node(std::string_view name, const std::string& place) const {
  const NodeId node = graph.find(name);
  if (node != kNoNode) return node;
  throw Error(place, fmt::format("{} has no node '{}'", file, name),
              suggest(name, graph.names(), "`graphplace place --nodes` lists the nodes"));
}

std::optional<int64_t> variable_elements(const Graph& graph, NodeId node) {
  return graph.attr(node, "shape").shape().elements();
}

std::optional<int64_t> variable_bytes(const Graph& graph, NodeId node) {
  return graph.attr(node, "shape").shape().bytes(graph.attr(node, "dtype").type().dtype);
}

}  // namespace graphplace
