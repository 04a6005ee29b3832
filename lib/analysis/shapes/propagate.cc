#include "analysis/shapes/propagate.h"

namespace graphplace {

namespace shapes {
namespace {

// The result, and whether a pass for upper bounds would learn anything.
std::pair<Shapes, bool> run_pass(const TypedGraph& typed, const InputShapes& inputs,
                                 const Premises& premises, const Shapes* certain) {
  // Each round carries shapes through one more queue.
  constexpr int kMostRounds = 6;
  Queued queued;
  for (int round = 1;; ++round) {
    InferenceState state{
        typed, inputs, premises.loops, certain, queued, premises.elements, premises.feeds_defaults};
    Shapes& result = state.result;
    result.tensors.resize(typed.tensor_count());
    result.iterations.resize(premises.loops.size());
    result.dead.resize(typed.graph().size());
    result.variables = premises.variables;
    walk(state);
    if (!state.reads_queued || state.queued == queued || round == kMostRounds)
      return {std::move(result), state.has_bounds};
    queued = std::move(state.queued);
  }
}

}  // namespace

Shapes propagate(const TypedGraph& typed, const InputShapes& inputs, const Premises& premises) {
  auto [result, has_bounds] = run_pass(typed, inputs, premises, nullptr);
  if (has_bounds) {
    const Shapes largest = run_pass(typed, inputs, premises, &result).first;
    for (TensorId tensor = 0; tensor < typed.tensor_count(); ++tensor) {
      const Shape& bound = largest.tensors[tensor].shape;
      if (bound.is_known() && !result.tensors[tensor].shape.is_known())
        result.bounds.emplace_hint(result.bounds.end(), tensor, bound);
    }
    for (LoopId loop = 0; loop < premises.loops.size(); ++loop) {
      if (!result.iterations[loop].most)
        result.iterations[loop].most = largest.iterations[loop].most;
    }
  }
  result.batch = inputs.batch;
  result.batch_is_unused = inputs.batch && !inputs.fixed_use_batch && result.batched.empty();
  result.loops = premises.loops;
  return std::move(result);
}

}  // namespace shapes

NodeId assigned_variable(const ShapedGraph& shaped, NodeId node) {
  const Graph& graph = shaped.graph();
  const auto inputs = graph.data_inputs(node);
  if (inputs.size() != 2 || graph.role(node) != Role::assign) return kNoNode;
  const NodeId owner = shaped.facts(inputs[0]).handle_of;
  return owner != kNoNode && graph.is_variable(owner) ? owner : kNoNode;
}

}  // namespace graphplace
