#pragma once

#include <string_view>
#include <vector>

#include "analysis/memory/size.h"
#include "analysis/shapes/shapes.h"

namespace graphplace {

// What decides, beside its node, how a kernel works.
struct KernelSite {
  bool is_gpu = false;
  double compute_capability = 8;
  bool is_optimized = false;  // Whether the graph optimizers have run.
  bool is_converted = false;  // They gave it the other layout than it is written with.
  bool is_fused = false;      // Its kernel does the work of later nodes too.
};

inline int64_t bytes_of(const Shape& shape, int64_t width) {
  return saturating_product(shape.elements().value_or(INT64_MAX), width);
}

// A node with the shapes of its tensors: the certain ones, or their bounds. All are known.
struct SizedNode {
  const ShapedGraph& shaped;
  NodeId node;
  KernelSite site;
  std::vector<Shape> inputs;
  Shape output;
  int64_t width;  // Of an element of the first output.

  Attr attr(std::string_view name) const { return shaped.typed.attr(node, name); }
  std::string_view op() const { return shaped.graph().op(node); }
  DType dtype() const { return shaped.typed.type({node, 0}).dtype; }
  bool is_channels_first() const { return shaped.typed.is_channels_first(node); }
  // 0 if there is no such tensor.
  int64_t input_width(size_t index) const;
  int64_t output_width(int32_t slot) const;
  int64_t bytes(const Shape& shape) const { return bytes_of(shape, width); }
  int64_t all_operands() const {
    int64_t total = bytes(output);
    for (const Shape& input : inputs) total = saturating_sum(total, bytes(input));
    return total;
  }
};

// What a rule says of its kernel, as in KernelScratch. Entries of 0 are dropped.
struct ScratchRequests {
  std::vector<int64_t> before_outputs, after_outputs, tuning;
  int64_t workspace = 0;
  bool are_bounds = false;  // Even if the shapes are certain.
  bool last_to_end_of_step = false;
};

inline int64_t copy_of_input(const SizedNode& kernel) { return kernel.bytes(kernel.inputs[0]); }

// An einsum transposes and sums its operands into matrices, multiplies them, and transposes the
// result. Those copies, for shapes that are known.
std::vector<Shape> einsum_scratch(std::string_view equation, const std::vector<Shape>& inputs,
                                  const Shape& output);

// What a kernel holds only while it runs. Each entry is one request to the allocator.
struct KernelScratch {
  std::vector<Size> before_outputs, after_outputs;
  // What the first run holds beside all those and the outputs, as it tries each algorithm.
  std::vector<int64_t> tuning;
  int64_t workspace = 0;             // What a library takes beside that, but only if it is free.
  bool last_to_end_of_step = false;  // They stand for what a later kernel reads.
};

KernelScratch scratch_of(const ShapedGraph& shaped, NodeId node, const KernelSite& site);

}  // namespace graphplace
