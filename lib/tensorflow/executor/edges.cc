#include "tensorflow/executor/edges.h"

#include <algorithm>
#include <numeric>

namespace graphplace::tf {

std::vector<Port> ExecutorEdges::inputs_of_launch(const CompiledCall& call) const {
  std::vector<Port> inputs = call.inputs;
  for (const NodeId node : call.nodes) {
    for (const Port& input : step_.inputs(node)) {
      if (input.slot == kControl && step_.call_of(input.node) != &call) inputs.push_back(input);
    }
  }
  return inputs;
}

Port ExecutorEdges::source_of(Port tensor) const {
  const CompiledCall* call = step_.call_of(tensor.node);
  if (call == nullptr) return tensor;
  if (tensor.slot == kControl) return {call->launch, kControl};
  const auto result = std::ranges::lower_bound(call->results, tensor);
  return {call->launch, static_cast<int32_t>(result - call->results.begin())};
}

ExecutorEdges::ExecutorEdges(const PlacedGraph& placed, const StepGraph& step)
    : typed_(placed.typed()), step_(step), first_use_(step.size() + 1) {
  const Graph& graph = placed.graph();
  const Loops& loops = placed.shaped().shapes.loops;
  const auto carries = [&](NodeId source, NodeId consumer) {
    return loops.after(source) == loops.of(consumer) &&
           (loops.flow(consumer) != Flow::merge || !graph.is_back_edge(source, consumer));
  };
  // For each Identity that is dropped, the tensor that its readers take instead.
  std::vector<Port> stands_for(step.size());
  std::vector<bool> is_fetched(step.size());
  std::vector<size_t> position(step.size());
  for (const NodeId node : step.step().fetches) is_fetched[index(node)] = true;
  for (const NodeId& node : step.nodes()) {
    position[index(node)] = &node - step.nodes().data();
    if (const CompiledCall* call = step.call_of(node)) {
      if (call->launch == node) nodes_.push_back(node);
      continue;
    }
    const auto inputs = step.data_inputs(node);
    const Flow before = inputs.empty() ? Flow::plain : loops.flow(inputs[0].node);
    if (graph.op(node) == "Identity" && inputs.size() == 1 && step.inputs(node).size() == 1 &&
        !is_fetched[index(node)] && carries(inputs[0].node, node) && before != Flow::branch &&
        before != Flow::loop_switch && !placed.typed().type(inputs[0]).is_ref &&
        placed.device(inputs[0].node) == placed.device(node)) {
      const Port earlier = stands_for[index(inputs[0].node)];
      stands_for[index(node)] = earlier.node == kNoNode ? source_of(inputs[0]) : earlier;
    } else {
      nodes_.push_back(node);
    }
  }
  // From the readers' side, as a variable may be read by many other steps.
  struct Edge {
    size_t source, moved_from;
    Use use;
  };
  std::vector<Edge> edges[2][2];  // By whether they are control edges, and have been moved.
  for (const NodeId node : nodes_) {
    int32_t input = -1;
    const CompiledCall* call = step.call_of(node);
    const std::vector<Port> of_launch =
        call != nullptr ? inputs_of_launch(*call) : std::vector<Port>();
    for (const Port& tensor : call != nullptr ? std::span(of_launch) : step.inputs(node)) {
      ++input;
      const Port from = source_of(tensor);
      if (!carries(from.node, node)) continue;
      const Port moved = stands_for[index(from.node)];
      const bool is_control = from.slot == kControl, is_moved = moved.node != kNoNode;
      const Port source = is_moved ? moved : from;
      edges[is_control ? 1 : 0][is_moved ? 1 : 0].push_back(
          {index(source.node),
           position[index(from.node)],
           {node, is_control ? kControl : input, is_control ? kControl : source.slot}});
      ++first_use_[index(source.node) + 1];
    }
  }
  std::partial_sum(first_use_.begin(), first_use_.end(), first_use_.begin());
  std::vector<size_t> next = first_use_;
  uses_.resize(first_use_.back());
  // An edge that is moved comes after those that its new source had.
  for (auto& [kept, moved] : edges) {
    std::ranges::stable_sort(moved, {}, &Edge::moved_from);
    for (const Edge& edge : kept) uses_[next[edge.source]++] = edge.use;
    for (const Edge& edge : moved) uses_[next[edge.source]++] = edge.use;
  }
}

}  // namespace graphplace::tf
