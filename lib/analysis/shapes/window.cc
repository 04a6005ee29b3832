#include "analysis/shapes/window.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/shapes/context.h"

namespace graphplace::shapes {

Window slide(Window moves, std::string_view padding, Dim input, Dim window) {
  if (window == 0) fail("its window is empty");
  if (input == kUnknownDim) return moves;
  const Dim reach = dim_sum(dim_product(window - 1, moves.dilation), 1);

  if (padding == "SAME") {
    moves.output = input == 0 ? 0 : (input - 1) / moves.stride + 1;
    if (reach != kUnknownDim && input > 0) {
      const Dim total = std::max<Dim>(reach - (input - (moves.output - 1) * moves.stride), 0);
      moves.pad_before = total / 2;
      moves.pad_after = total - moves.pad_before;
    }
    return moves;
  }
  if (padding != "VALID" && padding != "EXPLICIT") {
    fail(fmt::format("its padding is '{}', not SAME, VALID or EXPLICIT", padding));
  }
  if (reach == kUnknownDim) return moves;
  const Dim padded = dim_sum(input, dim_sum(moves.pad_before, moves.pad_after));
  // TensorFlow rounds toward zero, so a window that is only a little too large gives no output.
  moves.output = padded >= reach ? (padded - reach) / moves.stride + 1
                                 : (padded - reach + moves.stride) / moves.stride;
  if (moves.output < 0)
    fail(fmt::format("a window of {} does not fit an axis of {}", reach, padded));
  return moves;
}

}  // namespace graphplace::shapes
