// Variables that nothing sets before the first step.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "analysis/memory/variables.h"
#include "tensorflow/memory/residents.h"
#include "tensorflow/rules/rules.h"

namespace graphplace::tf::rules {
namespace {

// The restore ops, and the Identities that hand their results on.
std::vector<bool> restored_values(const Graph& graph) {
  std::vector<bool> is_restored(graph.size());
  for (const NodeId node : graph.order()) {
    const auto inputs = graph.data_inputs(node);
    is_restored[node] =
        graph.op(node).starts_with("Restore") ||
        (graph.op(node) == "Identity" && !inputs.empty() && is_restored[inputs[0].node]);
  }
  return is_restored;
}

// Python gives every variable an initializer, but only an init op that waits for it runs it.
class Initializers {
 public:
  explicit Initializers(const ShapedGraph& shaped) {
    const Graph& graph = shaped.graph();
    const std::vector<bool> is_restored = restored_values(graph);
    for (NodeId node = 0; node < graph.size(); ++node) {
      const NodeId variable = assigned_variable(shaped, node);
      if (variable == kNoNode) continue;
      Setters& setters = setters_[variable];
      if (graph.name(node) != fmt::format("{}/Assign", graph.name(variable))) {
        setters.is_restored |= is_restored[graph.data_inputs(node)[1].node];
        continue;
      }
      setters.has_own = true;
      for (const Use& use : graph.uses(node)) {
        if (graph.op(use.consumer) != "NoOp") continue;
        setters.is_waited_for = true;
        last_init_op_ = std::max(last_init_op_, use.consumer);
      }
    }
  }

  // kNoNode unless the graph has init ops, and they leave the variable out. One that is older than
  // they are, and that a saver restores, is left out on purpose.
  NodeId init_op_without(NodeId variable) const {
    const auto found = setters_.find(variable);
    if (found == setters_.end() || !found->second.has_own || found->second.is_waited_for)
      return kNoNode;
    return variable > last_init_op_ || !found->second.is_restored ? last_init_op_ : kNoNode;
  }

 private:
  struct Setters {
    bool has_own = false, is_waited_for = false, is_restored = false;
  };

  std::unordered_map<NodeId, Setters> setters_;
  NodeId last_init_op_ = kNoNode;
};

}  // namespace

void judge_variables(RuleContext& context) {
  const CheckInput& subject = context.input;
  std::vector<Variable> variables =
      subject.memory != nullptr ? subject.memory->variables : list_variables(subject.placed);
  std::erase_if(variables, [&](const Variable& each) { return context.ignores(each.name); });
  for (const Diagnostic& entry : review_variables(variables).warnings) adopt(context, entry, true);
  const Initializers initializers(subject.placed.shaped());
  const bool has_collections =
      !subject.placer.typed.model().as_written().collection("variables").empty();
  for (const Variable& variable : variables) {
    const NodeId init_op = initializers.init_op_without(variable.node);
    // No init op is meant for a variable that was made with `collections=[]`.
    const bool is_apart = has_collections && variable.collections.empty();
    if (init_op == kNoNode || !variable.is_set || is_apart) continue;
    context.add("left_out", variable.name, [&] {
      return Words{fmt::format("neither '{}' nor another init op runs the initializer of '{}'",
                               subject.placed.graph().name(init_op), variable.name),
                   variable.is_in("local_variables")
                       ? "add local_variables_initializer(), after the last metric"
                       : "make global_variables_initializer() after the last variable, which is "
                         "often the optimizer's"};
    });
  }
}

}  // namespace graphplace::tf::rules
