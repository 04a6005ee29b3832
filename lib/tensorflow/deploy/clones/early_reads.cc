#include "tensorflow/deploy/clones/early_reads.h"

#include <algorithm>
#include <unordered_set>

#include "base/text.h"

namespace graphplace::tf::deploy {

std::vector<NodeId> writes_after(const Roles& roles, const Cloning& cloning, NodeId reader) {
  const Graph& graph = roles.typed.graph();
  std::vector<NodeId> variables, writes;
  for (const Port& input : graph.data_inputs(reader)) {
    if (const NodeId variable = variable_behind(graph, input); variable != kNoNode)
      variables.push_back(variable);
  }
  if (variables.empty()) return writes;
  std::unordered_set<NodeId> seen;
  for (std::vector<NodeId> pending = {reader}; !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    for (const Use& use : graph.uses(node)) {
      const NodeId next = use.consumer;
      // No edge may leave a branch, or cross into or out of a loop.
      if (cloning.is_cloned[next] || roles.is_gradient[next] || roles.optimizes[next] ||
          is_one_of(graph.op(next), "Enter Exit Merge RefEnter RefExit RefMerge") ||
          !seen.insert(next).second)
        continue;
      pending.push_back(next);
      const auto inputs = graph.data_inputs(next);
      if (!inputs.empty() && roles.has_effect(next) &&
          std::ranges::count(variables, variable_behind(graph, inputs[0])) > 0)
        writes.push_back(next);
    }
  }
  return writes;
}

}  // namespace graphplace::tf::deploy
