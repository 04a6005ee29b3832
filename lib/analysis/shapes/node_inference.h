#pragma once

#include <string>
#include <vector>

#include "analysis/shapes/context.h"

namespace graphplace::shapes {

// Finds the facts of one node's outputs from those of its inputs.
class NodeInference {
 public:
  explicit NodeInference(InferenceState& state);

  // Also marks the node if it is dead. A loop's heads are the caller's to set.
  std::vector<TensorFacts> infer(NodeId node);
  // Adds what the file and the user say to a node's outputs.
  void complete(NodeId node, std::vector<TensorFacts>& outputs);

 private:
  bool is_dead(NodeId node);
  int count_open_branches(NodeId node);
  void note_mismatch(NodeId node, const std::string& cause);

  std::vector<TensorFacts> try_rule(NodeId node);
  std::vector<TensorFacts> apply_rule(const Context& op) const;
  std::vector<TensorFacts> without_rule(NodeId node);
  std::vector<TensorFacts> merge(NodeId node);
  std::vector<TensorFacts> branch(NodeId node);

  void fill_from_annotation(NodeId node, std::vector<TensorFacts>& outputs) const;
  bool unwraps_element(NodeId node);
  // Returns whether the dataset tells how many rows there are, or may be.
  bool fill_from_dataset(const Context& op, int32_t slot, TensorFacts& output);
  void fill_input(Port port, bool takes_batch, TensorFacts& output);
  void assume(Port port, TensorFacts& output);
  void check_size(Port port, TensorFacts& output);

  InferenceState& state_;
  const TypedGraph& typed_;
  const Graph& graph_;
  std::vector<int> open_branches_;
  // Whether a node's data comes from a loop variable, so that it may differ between iterations.
  std::vector<bool> varies_;
  std::vector<bool>
      follows_resized_;  // Python noted shapes for a variable's first value. May be empty.
};

}  // namespace graphplace::shapes
