#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/shapes/shapes.h"

namespace graphplace::shapes {

// The components that go into each queue or staging area, by its name.
using Queued = std::map<std::string, std::vector<TensorFacts>>;

// One walk over the graph. The first finds what is certain. If sizes depend on data, a second
// follows the run in which each is as large as it can be.
struct InferenceState {
  const TypedGraph& typed;
  const InputShapes& inputs;
  const Loops& loops;
  const Shapes* certain;  // In the second pass, the result of the first.
  // From an earlier walk, as no edge leads from an enqueue to a dequeue.
  const Queued& queued_before;
  const std::map<NodeId, DatasetElement>& elements;
  bool feeds_defaults;

  Shapes result;
  std::map<NodeId, Contents> stores;  // Tensor arrays and stacks.
  int64_t store_changes = 0;
  Queued queued;
  bool reads_queued = false;
  bool has_bounds = false;  // Whether a second pass would learn anything.

  bool is_bounding() const { return certain != nullptr; }
  JoinMode join_mode() const { return is_bounding() ? JoinMode::bounds : JoinMode::forgets; }
  TensorFacts& facts(Port port) { return result.tensors[typed.tensor(port)]; }
};

// Visits every node after its inputs, and follows each loop one iteration at a time.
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
