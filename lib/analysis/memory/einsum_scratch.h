#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/shape.h"

namespace graphplace {

// Einsum transposes and sums its operands into matrices, multiplies them, and transposes the
// product. The number of elements in those copies, for shapes that are known.
int64_t einsum_scratch(std::string_view equation, const std::vector<Shape>& inputs,
                       const Shape& output);

}  // namespace graphplace
