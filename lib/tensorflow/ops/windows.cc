// Windows that slide over an image.
#include "tensorflow/ops/family.h"

#include <fmt/core.h>

namespace graphplace::tf::ops {

Window slide_node(const TypedGraph& typed, NodeId node, int axis, Dim input, Dim window) {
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

Shape slid(const Context& op, Shape shape, const Shape& window, bool is_channels_first) {
  const int first = is_channels_first ? 2 : 1;
  for (int i = 0; i < window.rank(); ++i) {
    shape[first + i] =
        slide_node(op.typed(), op.node(), first + i, shape[first + i], window[i]).output;
  }
  return shape;
}

Image image_of(const NodeView& op, const Shape& shape) {
  of_rank(shape, 4, 4);
  const bool first = op.is_channels_first();
  const int64_t channels = shape[first ? 1 : 3];
  return {.batch = shape[0],
          .in_channels = channels,
          .out_channels = channels,
          .height = {.input = shape[first ? 2 : 1]},
          .width = {.input = shape[first ? 3 : 2]},
          .channels_first = first};
}

void slide_image(const NodeView& op, Image& image, int64_t height, int64_t width) {
  const auto along = [&](int axis, int64_t size, int64_t window) {
    const Window moves = slide_node(op.shaped.typed, op.node, axis, size, window);
    return Axis{size,           moves.output,     window,         moves.stride,
                moves.dilation, moves.pad_before, moves.pad_after};
  };
  const int rows = image.channels_first ? 2 : 1;
  image.height = along(rows, image.height.input, height);
  image.width = along(rows + 1, image.width.input, width);
  NodeView::usable({image.height.output, image.width.output});
}

}  // namespace graphplace::tf::ops
