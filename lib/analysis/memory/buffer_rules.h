#pragma once

#include <optional>
#include <set>

#include "analysis/shapes/shapes.h"
#include "graph/step.h"

namespace graphplace {

// For Op::view.
std::optional<int> views_first(const ShapedGraph& shaped, Port output);
std::optional<int> views_each(const ShapedGraph& shaped, Port output);
std::optional<int> views_if_same_type(const ShapedGraph& shaped, Port output);
std::optional<int> views_if_same_size(const ShapedGraph& shaped, Port output);

// When the kernels of a step do without a new buffer.
class BufferRules {
 public:
  BufferRules(const ShapedGraph& shaped, const Step& step);

  // Whether its outputs are constants, inputs or handles, which the step does not allocate.
  bool is_resident(NodeId node) const;
  // The variable whose buffer the node reads without a copy, if any.
  NodeId shared_variable(NodeId node) const;
  bool is_copied_on_read(NodeId variable) const { return copied_on_read_.contains(variable); }
  // The input that this output is a view of.
  std::optional<int> viewed_input(Port output) const;
  // Whether the kernel writes this output over that input, if it is as large and nothing else
  // holds it.
  bool may_overwrite(Port output, int input) const;

 private:
  ShapedGraph shaped_;
  std::set<NodeId> copied_on_read_;
};

}  // namespace graphplace
