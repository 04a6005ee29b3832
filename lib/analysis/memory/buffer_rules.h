#pragma once

#include <optional>
#include <set>
#include <vector>

#include "analysis/shapes/shapes.h"
#include "graph/steps.h"

namespace graphplace {

// What a kernel does to the variables that it takes.
enum class Update : uint8_t { none, in_place, replaces };

// When TensorFlow's kernels do without a new buffer.
class BufferRules {
 public:
  BufferRules(const ShapedGraph& shaped, const Step& step);

  // Whether its outputs are constants, inputs or handles, which the step does not allocate.
  bool is_resident(NodeId node) const;

  // The resource variable whose buffer the node reads without a copy, if any.
  NodeId shared_variable(NodeId node) const;
  bool is_copied_on_read(NodeId variable) const { return copied_on_read_.contains(variable); }
  Update update(NodeId node) const;

  // The input that this output is a view of.
  std::optional<int> viewed_input(Port output) const;

  // Whether the kernel writes this output over that input, if it is as large and nothing else
  // holds it.
  bool may_overwrite(Port output, int input) const;

 private:
  enum class Kind : uint8_t {
    allocates,
    resides,
    updates,
    assigns,
    views_first,
    views_variable,
    views_each,
    views_if_unchanged,
    views_rows,
    overwrites_any,
    overwrites_first,
    overwrites_logits,
  };

  static Kind classify(std::string_view op);
  bool changes_nothing(NodeId node) const;
  bool takes_aligned_rows(Port piece, Port whole) const;

  ShapedGraph shaped_;
  std::vector<Kind> kinds_;  // Indexed by op.
  // Once a resource variable is gathered from or scattered into, each dense read copies it.
  std::set<NodeId> copied_on_read_;
};

}  // namespace graphplace
