#include "analysis/shapes/loop_analysis.h"

#include <algorithm>

namespace graphplace::shapes {
namespace {

Port behind_copies(const Graph& graph, const Loops& loops, Port tensor) {
  while (true) {
    const auto inputs = graph.data_inputs(tensor.node);
    const Flow flow = loops.flow(tensor.node);
    const Role role = graph.role(tensor.node);
    const int32_t input = role == Role::identities ? tensor.slot : 0;
    const bool copies = flow == Flow::loop_switch || flow == Flow::next || role == Role::identity ||
                        role == Role::identities;
    if (!copies || input >= std::ssize(inputs)) return tensor;
    tensor = inputs[input];
  }
}

bool is_nonlinear(const TypedGraph& typed, const Loops& loops, NodeId node,
                  const std::set<NodeId>& varies) {
  const Op& op = typed.graph().record(node);
  const auto inputs = typed.graph().data_inputs(node);
  if (typed.output_count(node) == 0 || inputs.empty() || !is_integer(typed.type({node, 0}).dtype) ||
      loops.flow(node) != Flow::plain)
    return false;
  if (op.counter == OnCounter::casts) return !is_integer(typed.type(inputs[0]).dtype);
  if (op.counter == OnCounter::slices) {
    return std::any_of(inputs.begin() + 1, inputs.end(),
                       [&](const Port& index) { return varies.contains(index.node); });
  }
  return op.counter == OnCounter::jumps && op.role != Role::identity && op.role != Role::identities;
}

int64_t carried_on(int64_t before, int64_t now, int64_t iterations, int64_t unknown) {
  int64_t result = 0;
  const bool is_lost = before == unknown || now == unknown ||
                       __builtin_sub_overflow(now, before, &result) ||
                       __builtin_mul_overflow(result, iterations, &result) ||
                       __builtin_add_overflow(result, now, &result);
  return is_lost ? unknown : result;
}

}  // namespace

LoopCounters find_counters(const TypedGraph& typed, const Loops& loops, LoopId loop,
                           const std::vector<NodeId>& heads) {
  const Graph& graph = typed.graph();
  std::vector<NodeId> nexts, pending;
  for (const NodeId head : heads) {
    NodeId& next = nexts.emplace_back(head);
    for (const Port& input : graph.data_inputs(head)) {
      if (graph.is_back_edge(input.node, head)) next = behind_copies(graph, loops, input).node;
    }
    if (next != head) pending.push_back(head);
  }
  // A shape that changes is noticed as the iterations are followed.
  std::set<NodeId> varies;
  while (!pending.empty()) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (!varies.insert(node).second) continue;
    for (const Use& use : graph.uses(node)) {
      const Flow flow = loops.flow(use.consumer);
      const bool is_own = loops.of(use.consumer) == loop;
      const bool only_goes_on = is_own && flow == Flow::loop_switch && use.input != 0;
      const bool leaves = is_own && (flow == Flow::next || flow == Flow::exit);
      if (use.slot != kControl && !only_goes_on && !leaves &&
          graph.role(use.consumer) != Role::metadata)
        pending.push_back(use.consumer);
    }
  }
  LoopCounters counters;
  for (const NodeId node : varies) {
    if (is_nonlinear(typed, loops, node, varies)) counters.nonlinear.insert(node);
  }
  for (size_t i = 0; i < heads.size(); ++i) {
    const auto terms = graph.data_inputs(nexts[i]);
    const auto adds = [&](size_t own) {
      return behind_copies(graph, loops, terms[own]).node == heads[i] &&
             !varies.contains(behind_copies(graph, loops, terms[1 - own]).node);
    };
    const OnCounter op = graph.record(nexts[i]).counter;
    counters.has_fixed_stride.push_back(
        !varies.contains(nexts[i]) ||
        (terms.size() == 2 &&
         (op == OnCounter::adds ? adds(0) || adds(1) : op == OnCounter::subtracts && adds(0))));
  }
  return counters;
}

LoopState join(const LoopState& a, const LoopState& b, JoinMode mode) {
  LoopState both;
  for (size_t i = 0; i < a.size(); ++i) both.push_back(join(a[i], b[i], mode));
  return both;
}

LoopState extrapolate(const LoopState& earlier, LoopState state, int64_t iterations) {
  for (size_t i = 0; i < state.size(); ++i) {
    const TensorFacts& before = earlier[i];
    TensorFacts& facts = state[i];
    if (!before.values || before.shape != facts.shape) facts.values.reset();
    for (size_t k = 0; facts.values && k < facts.values->size(); ++k) {
      int64_t& value = (*facts.values)[k];
      value = carried_on((*before.values)[k], value, iterations, kUnknownValue);
    }
    if (facts.ranges != before.ranges) facts.ranges.clear();
    if (!facts.contents || !before.contents) continue;
    Contents contents = *facts.contents;
    contents.length = std::max(
        carried_on(before.contents->length, contents.length, iterations, kUnknownDim), kUnknownDim);
    facts.contents = std::make_shared<const Contents>(std::move(contents));
  }
  return state;
}

std::vector<LoopParts> split_loops(const Graph& graph, const Loops& loops) {
  // Whether a node waits for a Switch of the loop that it feeds.
  std::vector<bool> is_after_test(graph.size());
  const auto enters_after_test = [&](LoopId loop) {
    return std::ranges::any_of(loops[loop].enters,
                               [&](NodeId enter) -> bool { return is_after_test[enter]; });
  };
  const auto comes_after_test = [&](const Port& input) {
    const Flow source = loops.flow(input.node);
    return source != Flow::enter && source != Flow::invariant && is_after_test[input.node];
  };
  std::vector<LoopParts> all(loops.size());
  for (const NodeId node : graph.order()) {
    const Flow flow = loops.flow(node);
    if (flow == Flow::exit) {
      is_after_test[node] = enters_after_test(loops.of(node));
    } else if (flow != Flow::head && loops.of(node) != kOutermost) {
      is_after_test[node] =
          flow == Flow::loop_switch || std::ranges::any_of(graph.inputs(node), comes_after_test);
    }
    if (!graph.record(node).has(kUsesStore)) continue;
    for (LoopId loop = loops.of(node); loop != kOutermost; loop = loops[loop].parent)
      all[loop].uses_store = true;
  }
  for (LoopId loop = 1; loop < loops.size(); ++loop) {
    LoopParts& parts = all[loop];
    for (const Loop::Member& member : loops[loop].members) {
      const Flow flow = member.node == kNoNode ? Flow::plain : loops.flow(member.node);
      const bool is_after =
          member.node == kNoNode ? enters_after_test(member.inner) : is_after_test[member.node];
      if (flow == Flow::head) parts.heads.push_back(member.node);
      if (flow == Flow::loop_switch || flow == Flow::exit) parts.exits.push_back(member);
      if (flow != Flow::head && flow != Flow::exit)
        (is_after ? parts.body : parts.test).push_back(member);
    }
  }
  return all;
}

}  // namespace graphplace::shapes
