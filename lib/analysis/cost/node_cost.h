#pragma once

#include <cstdint>
#include <optional>

#include "analysis/memory/buffer_rules.h"
#include "analysis/shapes/shapes.h"

namespace graphplace {

// An Einsum as `batch` matmuls of [m, k] by [k, n].
struct Contraction {
  int64_t batch = 1, m = 1, k = 1, n = 1;
  bool transpose_a = false, transpose_b = false;
  bool needs_transposing = false;  // Its axes are not in an order that a matmul takes or gives.
};

// Nothing unless it has two operands of known shape, and takes no diagonal or sum of one alone.
std::optional<Contraction> contraction_of(const ShapedGraph& shaped, NodeId einsum);

// The work of one call. Arithmetic is counted only for ops that multiply, where it can
// outweigh the traffic.
struct Cost {
  int64_t bytes = 0;
  std::optional<int64_t> flops;

  // For ranking: the slower of the two on a machine that does 10 operations for each byte moved.
  double weight() const;
};

// Nothing for an op that does not multiply.
std::optional<Arithmetic> arithmetic_of(const ShapedGraph& shaped, NodeId node);

// For Op::arithmetic. A filter's last two axes are its channels in and out, and a dense window
// has no stride or dilation.
std::optional<Arithmetic> unknown_arithmetic(const ShapedGraph& shaped, NodeId node);
std::optional<Arithmetic> einsum_arithmetic(const ShapedGraph& shaped, NodeId node);
Arithmetic arithmetic_of_convolution(const Shape& result, const Shape& filter, bool is_depthwise,
                                     bool is_dense);

// Whether it runs code that cannot be seen into, whatever the sizes of its tensors.
bool has_unknown_cost(const ShapedGraph& shaped, NodeId node);

// With each shape that depends on data at its upper bound.
Shapes at_bounds(Shapes shapes);

class CostModel {
 public:
  CostModel(const ShapedGraph& shaped, const Step& step)
      : shaped_(shaped), buffers_(shaped, step) {}

  // Inputs, constants, views, arithmetic on shapes and pure control: nothing worth timing.
  bool is_free(NodeId node) const;

  // Nothing if a size is unknown.
  std::optional<Cost> cost(NodeId node) const;

 private:
  std::optional<int64_t> traffic(NodeId node) const;

  ShapedGraph shaped_;
  BufferRules buffers_;
};

}  // namespace graphplace
