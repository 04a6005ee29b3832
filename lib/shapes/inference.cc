// Runs the passes: what is certain, and then upper bounds for the rest.
#include "shapes/shapes.h"
#include "shapes/walk.h"

namespace graphplace {
namespace {

using shapes::Pass;

struct Outcome {
  Shapes shapes;
  bool has_bounds;
};

Outcome run_pass(const TypedGraph& typed, const InputShapes& inputs, const Loops& loops,
                 const Shapes* certain) {
  // Each round carries shapes through one more queue.
  constexpr int kMostRounds = 6;
  shapes::Queued queued;
  for (int round = 1;; ++round) {
    Pass pass{typed, inputs, loops, certain, queued};
    Shapes& result = pass.result;
    result.tensors.resize(typed.tensor_count());
    result.turns.resize(loops.size());
    result.dead.resize(typed.graph().size());
    for (const auto* given : {&inputs.assumed, &inputs.fixed}) {
      for (const auto& [port, shape] : *given) {
        if (is_variable_op(typed.graph().op(port.node)))
          result.assumed_variables[port.node] = shape;
      }
    }
    shapes::walk(pass);
    if (!pass.reads_queued || pass.queued == queued || round == kMostRounds)
      return {std::move(result), pass.has_bounds};
    queued = std::move(pass.queued);
  }
}

}  // namespace

Shapes infer_shapes(const TypedGraph& typed, const InputShapes& inputs) {
  Loops loops(typed.model());
  auto [result, has_bounds] = run_pass(typed, inputs, loops, nullptr);
  if (has_bounds) {
    const Shapes largest = run_pass(typed, inputs, loops, &result).shapes;
    for (TensorId tensor = 0; tensor < typed.tensor_count(); ++tensor) {
      const Shape& bound = largest.tensors[tensor].shape;
      if (bound.is_known() && !result.tensors[tensor].shape.is_known())
        result.bounds.emplace_hint(result.bounds.end(), tensor, bound);
    }
    for (LoopId loop = 0; loop < loops.size(); ++loop) {
      if (!result.turns[loop].most) result.turns[loop].most = largest.turns[loop].most;
    }
  }
  result.batch = inputs.batch;
  result.batch_is_unused = inputs.batch && !inputs.fixed_use_batch && result.batched.empty();
  result.loops = std::move(loops);
  return std::move(result);
}

}  // namespace graphplace
