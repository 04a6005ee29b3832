#include "memory/wiring.h"

#include <numeric>

namespace graphplace {

Wiring::Wiring(const PlacedGraph& placed, const Step& step)
    : first_use_(placed.graph().size() + 1) {
  const Graph& graph = placed.graph();
  const Loops& loops = placed.shaped().shapes.loops;
  const auto carries = [&](NodeId source, NodeId consumer) {
    return step.runs[consumer] && !step.fed[consumer] &&
           loops.after(source) == loops.of(consumer) &&
           (loops.flow(consumer) != Flow::merge || !graph.is_back_edge(source, consumer));
  };
  // For each Identity that is dropped, the tensor that its readers take instead.
  std::vector<Port> stands_for(graph.size());
  std::vector<bool> is_fetched(graph.size());
  for (const NodeId node : step.fetches) is_fetched[node] = true;
  for (const NodeId node : graph.order()) {
    if (!step.runs[node]) continue;
    const auto inputs = graph.data_inputs(node);
    const Flow before = inputs.empty() ? Flow::plain : loops.flow(inputs[0].node);
    if (graph.op(node) == "Identity" && inputs.size() == 1 && graph.inputs(node).size() == 1 &&
        !is_fetched[node] && carries(inputs[0].node, node) && before != Flow::branch &&
        before != Flow::turn && !placed.typed().type(inputs[0]).is_ref &&
        placed.device(inputs[0].node) == placed.device(node)) {
      const Port earlier = stands_for[inputs[0].node];
      stands_for[node] = earlier.node == kNoNode ? inputs[0] : earlier;
    } else {
      nodes_.push_back(node);
    }
  }

  // An edge that is moved comes after those that its new source had.
  std::vector<std::pair<NodeId, Use>> edges;
  for (const bool control : {false, true}) {
    for (const bool moved : {false, true}) {
      for (const NodeId node : graph.order()) {
        const Port source = stands_for[node];
        if (!step.runs[node] || (source.node != kNoNode) != moved) continue;
        for (Use use : graph.uses(node)) {
          if ((use.slot == kControl) != control || !carries(node, use.consumer) ||
              stands_for[use.consumer].node != kNoNode) {
            continue;
          }
          if (moved && !control) use.slot = source.slot;
          edges.emplace_back(moved ? source.node : node, use);
          ++first_use_[edges.back().first + 1];
        }
      }
    }
  }
  std::partial_sum(first_use_.begin(), first_use_.end(), first_use_.begin());
  std::vector<size_t> next = first_use_;
  uses_.resize(edges.size());
  for (const auto& [source, use] : edges) uses_[next[source]++] = use;
}

}  // namespace graphplace
