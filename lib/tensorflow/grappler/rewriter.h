#pragma once

#include <functional>
#include <vector>

#include "analysis/memory/runtime.h"
#include "tensorflow/grappler/declared_shapes.h"

namespace graphplace::tf::grappler {

using Form = StepGraph::Form;

// A step while Grappler's passes change it.
class Rewriter {
 public:
  Rewriter(const SizedGraph& of_sized, const DeclaredShapes& of_declared, StepGraph& of_step);

  // Whether the node must stay as it is: the caller or a compiled call depends on it.
  bool is_preserved(NodeId node) const { return is_preserved_[step.index(node)]; }
  // Whether all that it does is to compute its outputs from its inputs.
  bool is_pure(NodeId node) const;
  // A control edge from a Switch does not say which way that went, so such an input stays data.
  bool reads_switch(NodeId node) const;
  // Whether it runs the kernel of one of these ops.
  bool is(NodeId node, std::string_view ops) const;
  // The tensor that nodes which have become identities hand on.
  Port behind_identities(Port tensor) const;

  // Visits each node that may change, once it reads what has taken the place of its inputs. Then
  // drops what is no longer needed.
  void sweep(const std::function<void(NodeId)>& visit);
  // For the rest of a sweep. The readers of `node` take its inputs, or the outputs of `twin`.
  void bypass(NodeId node) { replacements_[step.index(node)] = node; }
  void merge(NodeId node, NodeId twin) { replacements_[step.index(node)] = twin; }

  const SizedGraph& sized;
  const PlacedGraph& placed;
  const ShapedGraph& shaped;
  const Graph& graph;
  const DeclaredShapes& declared;
  StepGraph& step;

 private:
  void redirect_inputs(NodeId node);

  std::vector<bool> is_preserved_;
  std::vector<NodeId> replacements_;
};

// Each is a pass.
void fold_constants(Rewriter& rewriter);
void simplify_arithmetic(Rewriter& rewriter);
void simplify_dependencies(Rewriter& rewriter);
void merge_common_subexpressions(Rewriter& rewriter);

void minimize_broadcasts(Rewriter& rewriter);
void convert_layouts(Rewriter& rewriter);
void fuse_kernels(Rewriter& rewriter);
void match_patterns(Rewriter& rewriter);

// Runs the passes that a session or a tf.function runs by default.
void optimize(const SizedGraph& graph, const DeclaredShapes& declared, StepGraph& step);

}  // namespace graphplace::tf::grappler
