#pragma once

#include <cstdint>
#include <optional>

#include "analysis/shapes/shapes.h"

namespace graphplace {

// An Einsum as `batch` products of [m, k] by [k, n].
struct Contraction {
  int64_t batch = 1, m = 1, k = 1, n = 1;
  bool transpose_a = false, transpose_b = false;
  bool needs_transposing = false;  // Its axes are not in an order that a product takes or gives.
};

// Nothing unless it has two operands of known shape, and takes no diagonal or sum of one alone.
std::optional<Contraction> contraction_of(const ShapedGraph& shaped, NodeId einsum);

}  // namespace graphplace
