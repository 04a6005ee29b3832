#include "shapes/window.h"

#include <fmt/core.h>

#include <algorithm>

#include "shapes/context.h"

namespace graphplace::shapes {

Window slide(const TypedGraph& typed, NodeId node, int axis, Dim input, Dim window) {
  const auto entry = [&](std::string_view name, size_t index, int64_t least) {
    const std::vector<int64_t> list = typed.attr(node, name).integers();
    if (list.empty() && name != "strides") return least;
    if (index >= list.size() || list[index] < least) {
      fail(fmt::format("its {} need an entry of {} or more for each axis", name, least));
    }
    return list[index];
  };
  Window result{.stride = entry("strides", axis, 1), .dilation = entry("dilations", axis, 1)};
  const std::string_view padding = typed.attr(node, "padding").string();
  if (window == 0) fail("its window is empty");
  if (input == kUnknownDim) return result;
  const Dim reach = dim_sum(dim_product(window - 1, result.dilation), 1);

  if (padding == "SAME") {
    result.output = input == 0 ? 0 : (input - 1) / result.stride + 1;
    if (reach != kUnknownDim && input > 0) {
      const Dim total = std::max<Dim>(reach - (input - (result.output - 1) * result.stride), 0);
      result.pad_before = total / 2;
      result.pad_after = total - result.pad_before;
    }
    return result;
  }
  if (padding == "EXPLICIT") {
    result.pad_before = entry("explicit_paddings", 2 * axis, 0);
    result.pad_after = entry("explicit_paddings", 2 * axis + 1, 0);
  } else if (padding != "VALID") {
    fail(fmt::format("its padding is '{}', not SAME, VALID or EXPLICIT", padding));
  }
  if (reach == kUnknownDim) return result;
  const Dim padded = dim_sum(input, dim_sum(result.pad_before, result.pad_after));
  // TensorFlow rounds toward zero, so a window that is only a little too large gives no output.
  result.output = padded >= reach ? (padded - reach) / result.stride + 1
                                  : (padded - reach + result.stride) / result.stride;
  if (result.output < 0)
    fail(fmt::format("a window of {} does not fit an axis of {}", reach, padded));
  return result;
}

}  // namespace graphplace::shapes
