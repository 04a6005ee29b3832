#include "analysis/memory/schedule.h"

namespace graphplace {
namespace {

bool is_live_edge(const ShapedGraph& shaped, const Step& step, Port source, NodeId consumer) {
  const auto runs = [&](NodeId node) { return step.runs[node] && !shaped.shapes.dead[node]; };
  return runs(source.node) && runs(consumer) && !step.fed[consumer] &&
         (source.slot == kControl || !shaped.facts(source).is_dead) &&
         !shaped.graph().is_back_edge(source.node, consumer);
}

}  // namespace

std::vector<NodeId> schedule(const ShapedGraph& shaped, const Step& step) {
  const Graph& graph = shaped.graph();
  std::vector<int32_t> waiting(graph.size());
  std::vector<NodeId> queue;
  for (const NodeId node : graph.order()) {
    if (!step.runs[node] || shaped.shapes.dead[node]) continue;
    for (const Port& input : graph.inputs(node)) {
      if (is_live_edge(shaped, step, input, node)) ++waiting[node];
    }
    if (waiting[node] == 0) queue.push_back(node);
  }
  for (size_t next = 0; next < queue.size(); ++next) {
    const NodeId node = queue[next];
    // The executor delivers data before it signals control edges.
    for (const bool control : {false, true}) {
      for (const Use& use : graph.uses(node)) {
        if ((use.slot == kControl) == control &&
            is_live_edge(shaped, step, {node, use.slot}, use.consumer) &&
            --waiting[use.consumer] == 0) {
          queue.push_back(use.consumer);
        }
      }
    }
  }
  return queue;
}

}  // namespace graphplace
