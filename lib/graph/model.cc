#include "graph/model.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "graph/derivation.h"

namespace graphplace {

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
  std::vector<NodeId> nodes;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (graph.uses(node).empty() && !graph.attr(node, kOnRequestAttr)) nodes.push_back(node);
  }
  return nodes;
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

bool is_variable_op(std::string_view op) {
  return op == "VariableV2" || op == "VarHandleOp" || op == "Variable";
}

bool is_optimizer_op(std::string_view op) {
  if (op.starts_with("Resource")) op.remove_prefix(std::string_view("Resource").size());
  return op.starts_with("Apply") || op.starts_with("SparseApply");
}

std::optional<int64_t> variable_elements(const Graph& graph, NodeId node) {
  return graph.attr(node, "shape").shape().elements();
}

std::optional<int64_t> variable_bytes(const Graph& graph, NodeId node) {
  return graph.attr(node, "shape").shape().bytes(graph.attr(node, "dtype").type().dtype);
}

}  // namespace graphplace
