#include "analysis/memory/step_graph.h"

#include <algorithm>

namespace graphplace {

StepGraph::StepGraph(const Graph& graph, const Step& step)
    : graph_(&graph),
      step_(&step),
      is_dense_(std::ssize(step.nodes) > graph.size() / 4),
      nodes_(is_dense_ ? graph.size() : step.nodes.size()),
      order_(step.nodes),
      edited_inputs_(std::make_shared<std::deque<std::vector<Port>>>()) {
  for (const NodeId node : order_) {
    if (step.fed[node]) continue;
    nodes_[index(node)] = {graph.inputs(node),
                           static_cast<int32_t>(graph.data_inputs(node).size())};
  }
}

void StepGraph::set_inputs(NodeId node, std::vector<Port> inputs) {
  const auto controls = std::ranges::find(inputs, kControl, &Port::slot);
  Node& edited = nodes_[index(node)];
  edited.data_inputs = static_cast<int32_t>(controls - inputs.begin());
  std::sort(controls, inputs.end());
  inputs.erase(std::unique(controls, inputs.end()), inputs.end());
  edited.inputs = edited_inputs_->emplace_back(std::move(inputs));
}

void StepGraph::set_form(NodeId node, Form form, size_t kept) {
  nodes_[index(node)].form = form;
  if (data_inputs(node).empty()) return;
  const std::span<const Port> before = inputs(node);
  std::vector<Port> after;
  if (kept < before.size()) after.push_back(before[kept]);
  for (size_t i = 0; i < before.size(); ++i) {
    if (i != kept) after.push_back({before[i].node, kControl});
  }
  set_inputs(node, std::move(after));
}

void StepGraph::add_call(CompiledCall call) {
  for (const NodeId node : call.nodes)
    nodes_[index(node)].call = static_cast<int32_t>(calls_.size());
  calls_.push_back(std::move(call));
}

std::vector<NodeId> StepGraph::sole_readers() const {
  constexpr NodeId kSeveral = kNoNode - 1;
  std::vector<NodeId> readers(size(), kNoNode);
  for (const NodeId node : order_) {
    for (const Port& input : inputs(node)) {
      if (input.slot > 0) continue;
      NodeId& reader = readers[index(input.node)];
      reader = reader == kNoNode && input.slot == 0 ? node : kSeveral;
    }
  }
  std::ranges::replace(readers, kSeveral, kNoNode);
  return readers;
}

void StepGraph::prune() {
  std::vector<bool> is_needed(size());
  std::vector<NodeId> pending;
  const auto need = [&](NodeId node) {
    if (!is_needed[index(node)]) pending.push_back(node);
    is_needed[index(node)] = true;
  };
  std::ranges::for_each(step_->fetches, need);
  for (const CompiledCall& call : calls_) std::ranges::for_each(call.nodes, need);
  while (!pending.empty()) {
    const NodeId node = pending.back();
    pending.pop_back();
    for (const Port& input : inputs(node)) need(input.node);
  }
  for (const NodeId node : order_) {
    if (!is_needed[index(node)]) nodes_[index(node)].form = Form::removed;
  }
  std::erase_if(order_, [&](NodeId node) { return form(node) == Form::removed; });
}

}  // namespace graphplace
