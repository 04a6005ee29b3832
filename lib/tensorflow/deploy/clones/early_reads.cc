#include <algorithm>
#include <unordered_set>

#include "tensorflow/deploy/clones/clones.h"
#include "tensorflow/passes/editing.h"

namespace graphplace::tf::deploy {

std::vector<NodeId> writes_after(const Roles& roles, const Cloning& cloning, NodeId reader) {
  const Graph& graph = roles.graph;
  std::vector<NodeId> variables, writes;
  for (const Port& input : graph.data_inputs(reader)) {
    if (const NodeId variable = variable_behind(graph, input); variable != kNoNode)
      variables.push_back(variable);
  }
  if (variables.empty()) return writes;
  std::unordered_set<NodeId> seen;
  follow_uses(graph, reader, [&](const Use& use) {
    const NodeId next = use.consumer;
    const Role role = graph.role(next);
    // No edge may leave a branch, or cross into or out of a loop.
    if (cloning.is_cloned[next] || roles.is_gradient[next] || roles.optimizes[next] ||
        role == Role::enter || role == Role::exit || role == Role::merge ||
        !seen.insert(next).second)
      return false;
    const auto inputs = graph.data_inputs(next);
    if (!inputs.empty() && roles.has_effect(next) &&
        std::ranges::count(variables, variable_behind(graph, inputs[0])) > 0)
      writes.push_back(next);
    return true;
  });
  return writes;
}

}  // namespace graphplace::tf::deploy
