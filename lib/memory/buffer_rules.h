#pragma once

#include <optional>
#include <vector>

#include "shapes/shapes.h"

namespace graphplace {

// When TensorFlow's kernels do without a new buffer.
class BufferRules {
 public:
  explicit BufferRules(const ShapedGraph& shaped);

  // The input that this output is a view of.
  std::optional<int> viewed_input(Port output) const;

  // Whether the kernel writes this output over that input if nothing else holds it.
  bool may_overwrite(Port output, int input) const;

  // What the CPU kernel holds only while it runs, where its code fixes that.
  std::optional<int64_t> cpu_scratch_bytes(NodeId node) const;

 private:
  enum class Kind : uint8_t {
    allocates,
    views_first,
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
};

}  // namespace graphplace
