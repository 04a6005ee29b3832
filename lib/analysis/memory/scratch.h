#pragma once

#include <string_view>
#include <vector>

#include "analysis/memory/size.h"
#include "analysis/shapes/shapes.h"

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

inline int64_t copy_of_input(const SizedNode& kernel) { return kernel.bytes(kernel.inputs[0]); }

// An einsum transposes and sums its operands into matrices, multiplies them, and transposes the
// result. The number of elements in those copies, for shapes that are known.
int64_t einsum_scratch(std::string_view equation, const std::vector<Shape>& inputs,
                       const Shape& output);

// What decides, beside its node, how a kernel works.
struct KernelSite {
  bool is_gpu = false;
  double compute_capability = 8;
  bool is_optimized = false;  // Whether the graph optimizers have run, and chosen its layout.
};

// What a kernel holds only while it runs. Each entry is one request to the allocator.
struct KernelScratch {
  std::vector<Size> before_outputs, after_outputs;
  // What the first run holds beside all those and the outputs, as it tries each algorithm.
  std::vector<int64_t> tuning;
  int64_t workspace = 0;  // What a library takes beside that, but only if it is free.
};

KernelScratch scratch_of(const ShapedGraph& shaped, NodeId node, const KernelSite& site);

}  // namespace graphplace
