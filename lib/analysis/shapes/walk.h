#pragma once

#include "analysis/shapes/inference_state.h"

namespace graphplace::shapes {

// Visits every node after its inputs, and follows each loop turn by turn.
void walk(InferenceState& state);

// What no edge of the graph tells, and a framework finds out between two inferences.
struct Premises {
  const Loops& loops;
  const VariableShapes& variables;
  const std::map<NodeId, DatasetElement>& elements;  // By iterator; under kNoNode, of any.
  bool feeds_defaults;  // Whether --batch reaches an input that has a default.
};

// Finds what is certain, and then upper bounds for the rest.
Shapes propagate(const TypedGraph& typed, const InputShapes& inputs, const Premises& premises);

}  // namespace graphplace::shapes
