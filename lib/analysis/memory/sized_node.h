#pragma once

#include <string_view>
#include <vector>

#include "analysis/shapes/shapes.h"
#include "base/quantities.h"

namespace graphplace {

// A node with the shapes of its tensors: the certain ones, or their bounds. All are known.
struct SizedNode {
  const ShapedGraph& shaped;
  NodeId node;
  std::vector<Shape> inputs;
  Shape output;
  int64_t width;  // Of an element of the first output.

  Attr attr(std::string_view name) const { return shaped.typed.attr(node, name); }
  std::string_view op() const { return shaped.graph().op(node); }
  int64_t bytes(const Shape& shape) const {
    return saturating_product(shape.elements().value_or(INT64_MAX), width);
  }
  int64_t all_operands() const {
    int64_t total = bytes(output);
    for (const Shape& input : inputs) total = saturating_sum(total, bytes(input));
    return total;
  }
};

}  // namespace graphplace
