#include "graph/loops.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "graphplace/error.h"

namespace graphplace {
namespace {

// Analyses recurse over loops, though never over nodes.
constexpr int kDeepestLoop = 100;

Flow flow_of(Role role) {
  if (role == Role::enter) return Flow::enter;
  if (role == Role::exit) return Flow::exit;
  if (role == Role::next_iteration) return Flow::next;
  if (role == Role::merge) return Flow::merge;
  if (role == Role::branch || role == Role::indexed_branch) return Flow::branch;
  return role == Role::trigger ? Flow::trigger : Flow::plain;
}

}  // namespace

Loops::Loops(const Model& model) : loops_(1), nodes_(model.graph.size()) {
  const Graph& graph = model.graph;
  std::map<std::pair<LoopId, std::string_view>, LoopId> named;
  for (const NodeId node : graph.order()) {
    Node& own = nodes_[node];
    for (const Port& input : graph.inputs(node)) {
      const LoopId source = after(input.node);
      if (loops_[source].depth > loops_[own.runs_in].depth) own.runs_in = source;
    }
    own.flow = refined_flow(graph, node, flow_of(graph.role(node)));
    own.feeds = own.flow == Flow::exit ? loops_[own.runs_in].parent : own.runs_in;
    if (own.runs_in != kOutermost && graph.role(node) == Role::loop_condition)
      loops_[own.runs_in].condition = node;
    if (own.flow != Flow::enter && own.flow != Flow::invariant) continue;

    const std::string_view name = graph.attr(node, "frame_name").string();
    const auto [entry, is_new] = named.try_emplace({own.runs_in, name}, size());
    if (is_new) {
      constexpr int64_t kDefaultParallel = 10;
      const auto parallel = graph.attr(node, "parallel_iterations").integer();
      loops_.push_back({name.empty() ? graph.name(node) : name, own.runs_in,
                        loops_[own.runs_in].depth + 1,
                        std::max<int64_t>(parallel.value_or(kDefaultParallel), 1)});
    }
    own.feeds = entry->second;
    loops_[own.feeds].enters.push_back(node);
    if (loops_[own.feeds].depth > kDeepestLoop) {
      throw Error(fmt::format("{}, node '{}'", model.file, graph.name(node)),
                  fmt::format("loops nest over {} deep", kDeepestLoop),
                  "check that each Enter has its Exit");
    }
  }
  order_members(graph);
}

Flow Loops::refined_flow(const Graph& graph, NodeId node, Flow by_op) const {
  if (by_op == Flow::plain) return by_op;
  const auto inputs = graph.data_inputs(node);
  const auto uses = graph.uses(node);
  const auto feeds = [&](Flow flow) {
    return std::ranges::any_of(uses, [&](const Use& use) {
      return use.slot != kControl && flow_of(graph.role(use.consumer)) == flow;
    });
  };
  if (by_op == Flow::enter) {
    const bool is_constant = graph.attr(node, "is_constant").is_true() || !feeds(Flow::merge);
    return is_constant ? Flow::invariant : Flow::enter;
  }
  if (of(node) == kOutermost)
    return by_op == Flow::exit || by_op == Flow::next ? Flow::plain : by_op;
  if (by_op == Flow::branch && inputs.size() == 2 &&
      (graph.role(inputs[1].node) == Role::loop_condition || feeds(Flow::exit))) {
    return Flow::loop_switch;
  }
  const auto closes = [&](const Port& input) { return graph.is_back_edge(input.node, node); };
  return std::ranges::any_of(inputs, closes) ? Flow::head : by_op;
}

// Sorts nodes and loops together, each loop as one item that follows the nodes' numbers.
void Loops::order_members(const Graph& graph) {
  const int32_t items = graph.size() + size();
  const auto add = [&](int32_t item) {
    const LoopId inner = item - graph.size();
    if (inner < 0) loops_[of(item)].members.push_back({item});
    if (inner > 0) loops_[loops_[inner].parent].members.push_back({kNoNode, inner});
  };
  if (size() == 1) {
    for (const NodeId node : graph.order()) add(node);
    return;
  }

  std::vector<std::vector<int32_t>> readers(items);
  std::vector<int32_t> waiting(items), ready;
  for (const NodeId node : graph.order()) {
    for (const Port& input : graph.inputs(node)) {
      if (graph.is_back_edge(input.node, node)) continue;
      std::pair from(input.node, of(input.node)), to(node, of(node));
      while (from.second != to.second) {
        auto& deeper = loops_[from.second].depth > loops_[to.second].depth ? from : to;
        deeper = {graph.size() + deeper.second, loops_[deeper.second].parent};
      }
      readers[from.first].push_back(to.first);
      ++waiting[to.first];
    }
  }
  for (int32_t item = 0; item < items; ++item) {
    if (waiting[item] == 0) ready.push_back(item);
  }
  // A loop that waits for its own result cannot be ordered, and is then taken as it stands.
  for (int32_t next = 0, stuck = items; next < items; ++next) {
    while (next == std::ssize(ready)) {
      if (waiting[--stuck] <= 0) continue;
      waiting[stuck] = 0;
      ready.push_back(stuck);
    }
    add(ready[next]);
    for (const int32_t reader : readers[ready[next]]) {
      if (--waiting[reader] == 0) ready.push_back(reader);
    }
  }
}

}  // namespace graphplace
