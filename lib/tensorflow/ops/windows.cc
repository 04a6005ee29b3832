// Windows that slide over an image.
#include "tensorflow/ops/family.h"

#include <fmt/core.h>

#include <map>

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
  const int rank = of_rank(shape, 4, 5).rank();
  const bool first = op.is_channels_first();
  const int64_t channels = shape[first ? 1 : rank - 1];
  const int width = rank - (first ? 1 : 2);
  return {.batch = shape[0],
          .in_channels = channels,
          .out_channels = channels,
          .height = {.input = shape[width - 1]},
          .width = {.input = shape[width]},
          .channels_first = first,
          .depth = {.input = rank == 5 ? shape[width - 2] : 1}};
}

void slide_image(const NodeView& op, Image& image, const Shape& window) {
  const std::array axes = {&image.depth, &image.height, &image.width};
  for (int i = 0; i < window.rank(); ++i) {
    Axis& axis = *axes.at(axes.size() - window.rank() + i);
    const Window moves = slide_node(op.shaped.typed, op.node, i + (image.channels_first ? 2 : 1),
                                    axis.input, window[i]);
    axis = {axis.input,     moves.output,     window[i],      moves.stride,
            moves.dilation, moves.pad_before, moves.pad_after};
    NodeView::usable({axis.output});
  }
}

Epilogue stated_epilogue(const NodeView& op) {
  static const std::map<std::string_view, Formula> kActivations = {
      {"Elu", Formula::elu},          {"GeluApproximate", Formula::fast_gelu},
      {"GeluExact", Formula::gelu},   {"LeakyRelu", Formula::leaky_relu},
      {"Prelu", Formula::leaky_relu}, {"Relu", Formula::relu},
      {"Relu6", Formula::relu6},      {"Sigmoid", Formula::sigmoid},
      {"Tanh", Formula::tanh},        {"_MklSwish", Formula::swish}};
  Epilogue epilogue;
  for (const std::string_view step : op.attr("fused_ops").strings()) {
    if (step == "BiasAdd" || step == "FusedBatchNorm") {
      epilogue.adds_bias = true;
    } else if (step == "Add") {
      epilogue.adds_side_input = true;
    } else if (kActivations.contains(step)) {
      epilogue.activates = true;
      epilogue.activation = kActivations.at(step);
    } else {
      throw Unsupported{"replay does not fuse all of its ops"};
    }
  }
  return epilogue;
}

}  // namespace graphplace::tf::ops
