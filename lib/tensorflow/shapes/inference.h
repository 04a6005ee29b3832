#pragma once

#include <map>
#include <vector>

#include "analysis/shapes/shapes.h"

namespace graphplace::tf {

Shapes infer_shapes(const TypedGraph& typed, const InputShapes& inputs);

// The same, but for the datasets and what iterators take from them.
Shapes infer_tensors(const TypedGraph& typed, const InputShapes& inputs);

// The inputs that are parts of a sparse or ragged tensor.
std::map<Port, SparsePart> find_sparse_parts(const TypedGraph& typed);

// Finds what variables hold where their own attributes do not tell: for those that a traced
// function captures, and those that an assignment resizes.
class VariableShapeFinder {
 public:
  VariableShapeFinder(const TypedGraph& typed, const InputShapes& inputs);

  const VariableShapes& found() const { return found_; }
  // Learns from shapes that were inferred with found(). Returns whether that has changed.
  bool refine(const Shapes& shapes);

 private:
  bool refine_resized(const ShapedGraph& shaped, NodeId variable,
                      const std::vector<NodeId>& writes);

  const TypedGraph& typed_;
  const InputShapes& inputs_;
  VariableShapes found_;
  std::map<NodeId, int> changes_;
};

// Whether the tensor comes from a checkpoint.
bool is_restored(const Graph& graph, Port value);

// Whether an assignment may give the variable another shape than it is declared with.
bool is_resizable(const TypedGraph& typed, NodeId variable);

// For captured variables of open shape: what their reads and writes add to it, if anything.
std::map<NodeId, Shape> narrow_captured_shapes(const ShapedGraph& shaped);

}  // namespace graphplace::tf
