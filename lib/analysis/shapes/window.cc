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

Window slide(const TypedGraph& typed, NodeId node, int axis, Dim input, Dim window) {
  const auto entry = [&](std::string_view name, size_t index, int64_t least) {
    const std::vector<int64_t> list = typed.attr(node, name).integers();
    if (list.empty() && name != "strides") return least;
    if (index >= list.size() || list[index] < least) {
      fail(fmt::format("its {} need an entry of {} or more for each axis", name, least));
    }
    return list[index];
  };
  // Dilation2D and the ops that extract patches call their dilations rates.
  Window moves{.stride = entry("strides", axis, 1),
               .dilation = entry(typed.attr(node, "rates") ? "rates" : "dilations", axis, 1)};
  const std::string_view padding = typed.attr(node, "padding").string();
  // oneDNN's fused convolutions keep a Pad that they absorbed in a list of their own.
  const std::string_view amounts = padding == "EXPLICIT" ? "explicit_paddings" : "padding_list";
  if (padding != "SAME") {
    moves.pad_before = entry(amounts, 2 * axis, 0);
    moves.pad_after = entry(amounts, 2 * axis + 1, 0);
  }
  return slide(moves, padding, input, window);
}

}  // namespace graphplace::shapes
