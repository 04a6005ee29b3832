#include <fmt/core.h>

#include "tensorflow/deploy/clones/clones.h"

namespace graphplace::tf::deploy {
namespace {

// The variable whose plain value the node gives. A read that waits for something must stay itself.
NodeId variable_read_by(const Graph& graph, NodeId node) {
  if (graph.is_variable(node)) return graph.op(node) == "VarHandleOp" ? kNoNode : node;
  const auto inputs = graph.inputs(node);
  const bool is_read = is_snapshot(graph, node) || graph.op(node) == "ReadVariableOp";
  return is_read && inputs.size() == 1 && graph.is_variable(inputs[0].node) ? inputs[0].node
                                                                            : kNoNode;
}

}  // namespace

void cache_variables(Draft& draft, const TypedGraph& typed) {
  const Graph& graph = typed.graph();
  std::vector<Port> cached(graph.size());
  const auto cache = [&](NodeId variable, Port read) {
    if (cached[variable].node != kNoNode) return cached[variable];
    const DType dtype = typed.type(read).dtype;
    const std::string name = fmt::format("{}/cached", graph.name(variable));
    OpMaker make(draft, {.scope = name, .position = variable});
    if (graph.op(variable) == "VarHandleOp") read = make.read(variable);
    return cached[variable] = make.named(name).typed("Identity", dtype, {read});
  };
  std::vector<bool> is_still_read(graph.size());
  for (NodeId node = 0; node < graph.size(); ++node) {
    Draft::Node& reader = draft[node];
    for (size_t i = 0; i < reader.inputs.size(); ++i) {
      Port& input = reader.inputs[i];
      const NodeId variable = variable_read_by(graph, input.node);
      // A lookup fetches a few rows, which a cache of the whole table would undo.
      const bool takes_value = !(i == 0 && is_lookup_op(reader.op)) &&
                               !typed.input_type(node, static_cast<int32_t>(i)).is_ref &&
                               typed.type(input).dtype != DType::resource;
      if (reader.origin.clone != kNoClone && variable != kNoNode && takes_value) {
        input = cache(variable, input);
      } else {
        is_still_read[input.node] = true;
      }
    }
    for (const NodeId source : reader.waits_for) is_still_read[source] = true;
  }
  for (NodeId node = 0; node < graph.size(); ++node) {
    const bool is_copy = draft[node].origin.kind == Origin::Kind::clone;
    if (is_copy && !is_still_read[node] && variable_read_by(graph, node) != kNoNode)
      draft.remove(node);
  }
}

}  // namespace graphplace::tf::deploy
