// Variables that nothing sets before the first step.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/memory/variables.h"
#include "tensorflow/memory/residents.h"
#include "tensorflow/rules/rules.h"
#include "tensorflow/shapes/inference.h"

namespace graphplace::tf::rules {
namespace {

// Python gives every variable an initializer, but only an init op that waits for it runs it. For
// each variable that the init ops leave out, gives the last of them.
std::map<NodeId, NodeId> left_out_of_init(const ShapedGraph& shaped) {
  const Graph& graph = shaped.graph();
  std::set<NodeId> with_initializer, waited_for, restored;
  NodeId last_init_op = kNoNode;
  for (NodeId node = 0; node < graph.size(); ++node) {
    const NodeId variable = assigned_variable(shaped, node);
    if (variable == kNoNode) continue;
    if (graph.name(node) != fmt::format("{}/Assign", graph.name(variable))) {
      if (is_restored(graph, graph.data_inputs(node)[1])) restored.insert(variable);
      continue;
    }
    with_initializer.insert(variable);
    for (const Use& use : graph.uses(node)) {
      if (graph.op(use.consumer) != "NoOp") continue;
      waited_for.insert(variable);
      last_init_op = std::max(last_init_op, use.consumer);
    }
  }
  std::map<NodeId, NodeId> left_out;
  for (const NodeId variable : with_initializer) {
    // One that is older than the init ops, and that a saver restores, is left out on purpose.
    const bool is_meant = variable <= last_init_op && restored.contains(variable);
    if (last_init_op != kNoNode && !waited_for.contains(variable) && !is_meant)
      left_out[variable] = last_init_op;
  }
  return left_out;
}

}  // namespace

void judge_variables(RuleContext& context) {
  const CheckInput& input = context.input;
  std::vector<Variable> variables =
      input.memory != nullptr ? input.memory->variables : list_variables(input.placed);
  std::erase_if(variables, [&](const Variable& each) { return context.ignores(each.name); });
  for (const Diagnostic& entry : review_variables(variables).warnings) adopt(context, entry, true);
  const std::map<NodeId, NodeId> left_out = left_out_of_init(input.placed.shaped());
  const bool has_collections = !model_of(context).as_written().collection("variables").empty();
  for (const Variable& variable : variables) {
    // No init op is meant for a variable that was made with `collections=[]`.
    const bool is_apart = has_collections && variable.collections.empty();
    if (!left_out.contains(variable.node) || !variable.is_set || is_apart) continue;
    context.add("left_out", variable.name, [&] {
      return Words{
          fmt::format("neither '{}' nor another init op runs the initializer of '{}'",
                      input.placed.graph().name(left_out.at(variable.node)), variable.name),
          variable.is_in("local_variables")
              ? "add local_variables_initializer(), after the last metric"
              : "make global_variables_initializer() after the last variable, which is "
                "often the optimizer's"};
    });
  }
}

}  // namespace graphplace::tf::rules
