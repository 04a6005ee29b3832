#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "graph/model.h"

// What a graph does to its variables, told from its structure alone.
namespace graphplace::tf {

// Follows variables through the nodes that only hand them on, as calls and loops do once lowered.
class VariableHandles {
 public:
  explicit VariableHandles(const Graph& graph);

  // The variable that the tensor is a handle of or a reference to; else kNoNode.
  NodeId of(Port tensor) const;
  // The variable whose value the node gives; else kNoNode.
  NodeId read_by(NodeId node) const;
  // The variable that the node changes; else kNoNode.
  NodeId written_by(NodeId node) const;

 private:
  NodeId of_first_input(NodeId node) const;

  const Graph& graph_;
  std::vector<NodeId> of_node_;
  std::map<Port, NodeId> of_lists_;  // The outputs of each IdentityN.
};

// Whether each element of the result follows from the same element of each operand.
bool is_elementwise_op(std::string_view op);

// The name up to the scope that tf.gradients or a tape gave it: "tower/gradients_1". Else empty.
std::string_view gradient_scope(std::string_view name);

// Marks the gradients, and all that is computed from them.
std::vector<bool> after_gradients(const Graph& graph);

// The nodes that train a variable or accumulate its gradient: not those that initialise, restore,
// count or average.
std::vector<NodeId> find_updates(const Model& model);

struct OptimizerState {
  std::vector<NodeId> trained;      // Variables, in order.
  std::map<NodeId, NodeId> owners;  // For each slot, the variable that it serves.
};

// Of optimizers that are written as plain arithmetic, as those of Keras 3 are.
OptimizerState find_optimizer_state(const Model& model);

}  // namespace graphplace::tf
