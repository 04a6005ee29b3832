#pragma once

#include <optional>
#include <set>
#include <vector>

#include "graph/steps.h"
#include "shapes/shapes.h"

namespace graphplace {

// When TensorFlow's kernels do without a new buffer.
class BufferRules {
 public:
  BufferRules(const ShapedGraph& shaped, const Step& step);

  // The input that this output is a view of.
  std::optional<int> viewed_input(Port output) const;

  // Whether the kernel writes this output over that input if nothing else holds it.
  bool may_overwrite(Port output, int input) const;

 private:
  enum class Kind : uint8_t {
    allocates,
    views_first,
    views_variable,
    views_each,
    views_live,
    views_if_unchanged,
    views_rows,
    overwrites_any,
    overwrites_first,
    overwrites_logits,
  };

  static Kind classify(std::string_view op);
  bool changes_nothing(NodeId node) const;

  ShapedGraph shaped_;
  std::vector<Kind> kinds_;  // Indexed by op.
  // Once a resource variable is gathered from or scattered into, each dense read copies it.
  std::set<NodeId> copied_on_read_;
};

}  // namespace graphplace
