#include "tensorflow/executor/executor.h"

#include <algorithm>

#include "base/text.h"

namespace graphplace::tf {
namespace {

constexpr int64_t kMostCases = 8;

struct Predicate {
  Port source;
  bool is_negated = false;
};

struct Choice {
  std::vector<std::pair<NodeId, bool>> switches;  // Each with whether it negates.
  int32_t ways = 2;
};

Predicate trace(const ShapedGraph& shaped, const std::map<NodeId, Port>& pushed, Port tensor) {
  const Graph& graph = shaped.graph();
  Predicate predicate{tensor};
  // A stack could hand a value back to itself.
  for (NodeId steps = 0; steps < graph.size(); ++steps) {
    const std::string_view op = graph.op(predicate.source.node);
    const auto inputs = graph.data_inputs(predicate.source.node);
    if (inputs.empty()) break;
    if (op.starts_with("StackPop") && pushed.contains(shaped.facts(inputs[0]).handle_of)) {
      predicate.source = pushed.at(shaped.facts(inputs[0]).handle_of);
      continue;
    }
    if (!is_one_of(op, "Enter Identity LogicalNot Squeeze Switch")) break;
    predicate = {inputs[0], predicate.is_negated != (op == "LogicalNot")};
  }
  return predicate;
}

}  // namespace

BranchCases find_branch_cases(const ShapedGraph& shaped, const StepGraph& step) {
  const Graph& graph = shaped.graph();
  std::vector<NodeId> open, assertions;
  std::map<NodeId, Port> pushed;
  for (const NodeId node : step.nodes()) {
    if (shaped.shapes.dead[node] || step.form(node) != StepGraph::Form::written) continue;
    const auto inputs = graph.data_inputs(node);
    if (graph.op(node) == "Assert" && !inputs.empty()) assertions.push_back(node);
    if (inputs.size() != 2) continue;
    if (graph.op(node).starts_with("StackPush"))
      pushed[shaped.facts(inputs[0]).handle_of] = inputs[1];
    if (shaped.shapes.loops.flow(node) == Flow::branch && shaped.typed.output_count(node) > 1 &&
        !shaped.facts({node, 0}).is_dead && !shaped.facts({node, 1}).is_dead) {
      open.push_back(node);
    }
  }

  std::map<Port, Choice> choices;
  for (const NodeId node : open) {
    const Predicate predicate = trace(shaped, pushed, graph.data_inputs(node)[1]);
    Choice& choice = choices[predicate.source];
    choice.switches.emplace_back(node, predicate.is_negated);
    choice.ways = std::max(choice.ways, shaped.typed.output_count(node));
  }
  BranchCases cases;
  const auto take = [&](const Choice& choice, int32_t way, BranchChoices& taken) {
    for (const auto& [node, negates] : choice.switches) {
      taken[node] = std::min(negates ? static_cast<int32_t>(way == 0) : way,
                             shaped.typed.output_count(node) - 1);
    }
  };
  // tf.Assert builds its message in a branch that only a failure takes.
  for (const NodeId node : assertions) {
    const Predicate predicate = trace(shaped, pushed, graph.data_inputs(node)[0]);
    const auto guard = choices.find(predicate.source);
    if (guard == choices.end()) continue;
    take(guard->second, predicate.is_negated ? 0 : 1, cases.widest);
    choices.erase(guard);
  }

  int64_t count = 1;
  for (const auto& [source, choice] : choices) {
    count = std::min(count * choice.ways, kMostCases + 1);
    // Each iteration may choose anew.
    cases.are_all &= shaped.shapes.loops.after(source.node) == kOutermost;
  }
  const bool is_few = count <= kMostCases;
  cases.are_all &= is_few;
  for (int64_t number = 0; number < (is_few ? count : 2); ++number) {
    BranchChoices& taken = cases.tried.emplace_back(cases.widest);
    int64_t rest = number;
    for (const auto& [source, choice] : choices) {
      take(choice, static_cast<int32_t>(rest % choice.ways), taken);
      if (is_few) rest /= choice.ways;
    }
  }
  return cases;
}

}  // namespace graphplace::tf
