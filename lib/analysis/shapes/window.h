#pragma once

#include <cstdint>
#include <string_view>

#include "graph/shape.h"
#include "graph/typed_graph.h"

namespace graphplace::shapes {

// How a convolution or pooling window moves along one axis of its input.
struct Window {
  Dim output = kUnknownDim;
  int64_t stride = 1, dilation = 1;
  int64_t pad_before = 0, pad_after = 0;
};

// Completes `moves`, which has the stride, the dilation and any explicit padding. Throws Mismatch.
Window slide(Window moves, std::string_view padding, Dim input, Dim window);

}  // namespace graphplace::shapes
