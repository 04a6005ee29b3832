#include "graph/graph_editor.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace graphplace {

GraphEditor::GraphEditor(const Model& model)
    : model_(model), builder_(model.file, model.graph.framework()) {
  keep_storage_of(model.graph);
}

GraphEditor::Node& GraphEditor::copy(NodeId node) {
  const Graph& graph = model_.graph;
  const auto data = graph.data_inputs(node);
  Node& copied = nodes_.emplace_back(Node{graph.name(node),
                                          graph.op(node),
                                          graph.device(node),
                                          graph.attrs(node),
                                          {data.begin(), data.end()}});
  for (const Port& input : graph.inputs(node).subspan(data.size()))
    copied.waits_for.push_back(input.node);
  copied.origin = {.source = node};
  return copied;
}

NodeId GraphEditor::add(Node node) {
  nodes_.push_back(std::move(node));
  return size() - 1;
}

std::vector<NodeId> GraphEditor::in_order() const {
  std::vector<NodeId> order;
  for (NodeId node = 0; node < size(); ++node) {
    if (!nodes_[node].is_removed) order.push_back(node);
  }
  std::ranges::stable_sort(order, {}, [&](NodeId node) { return nodes_[node].position; });
  return order;
}

std::vector<NodeId> GraphEditor::new_numbers() const {
  std::vector<NodeId> number(size(), kNoNode);
  for (NodeId next = 0; const NodeId node : in_order()) number[node] = next++;
  return number;
}

Graph GraphEditor::build() && {
  const std::vector<NodeId> number = new_numbers();
  for (const NodeId id : in_order()) {
    Node& node = nodes_[id];
    for (const NodeId source : node.waits_for) node.inputs.push_back({source, kControl});
    for (Port& input : node.inputs) {
      if (number[input.node] == kNoNode) {
        throw std::logic_error(fmt::format("a pass removed '{}', which '{}' reads",
                                           nodes_[input.node].name, node.name));
      }
      input.node = number[input.node];
    }
    builder_.add({node.name, node.op, node.device, node.attrs, node.inputs}, node.origin);
  }
  for (const auto& [input, names] : model_.graph.dimension_names()) {
    if (number[input.node] != kNoNode)
      builder_.name_dimensions({number[input.node], input.slot}, names);
  }
  return std::move(builder_).build();
}

}  // namespace graphplace
