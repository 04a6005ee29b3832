#pragma once

#include <string_view>
#include <vector>

#include "graph/loops.h"
#include "graph/typed_graph.h"

namespace graphplace::tf::deploy {

// The part that each node plays in a training step, as far as structure and names tell.
struct Roles {
  explicit Roles(const TypedGraph& typed);

  const TypedGraph& typed;
  const Graph& graph;
  Loops loops;
  std::vector<bool> is_gradient;
  std::vector<bool> trains;     // A gradient, or something that one is computed from.
  std::vector<bool> optimizes;  // Computed from finished gradients: clipping and updates.
  // Loops, and the arrays and stacks that they share, are copied whole or not at all. This is one
  // member of the node's unit, or kNoNode.
  std::vector<NodeId> unit;
  bool has_gradients = false;

  // Whether running it twice would differ from running it once, as with a write or a summary.
  bool has_effect(NodeId node) const;
  bool is_in_unit(NodeId node) const { return unit[node] != kNoNode; }
  // Also marks the rest of each unit that has a marked member.
  void mark_whole_units(std::vector<bool>& marks) const;
  // Whether a clone computes the node for itself, though the batch plays no part in it.
  bool is_repeatable(NodeId node) const;
};

bool is_random_op(std::string_view op);
bool is_stateless_random_op(std::string_view op);
bool is_summary_op(std::string_view op);
bool is_lookup_op(std::string_view op);
// An op on an array, a list or a stack that lives for one step.
bool is_container_op(std::string_view op);
bool is_floating(DType dtype);

inline bool is_variable_type(TensorType declared) {
  return declared.is_ref || declared.dtype == DType::resource;
}

// Of a variable's value.
inline Shape declared_shape(const Graph& graph, NodeId variable) {
  return graph.attr(variable, "shape").shape();
}
inline DType declared_dtype(const Graph& graph, NodeId variable) {
  return graph.attr(variable, "dtype").type().dtype;
}

// kNoNode unless the tensor is a variable or its handle, as it is or merely handed on.
NodeId variable_behind(const Graph& graph, Port tensor);
// The Identity through which a graph reads a reference variable.
bool is_snapshot(const Graph& graph, NodeId node);

}  // namespace graphplace::tf::deploy
