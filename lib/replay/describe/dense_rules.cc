// Products, and the ops on images.

#include <utility>

#include "analysis/cost/contraction.h"
#include "analysis/shapes/window.h"
#include "replay/describe/node_view.h"

namespace graphplace::replay {
namespace {

Task matmul(const NodeView& op) {
  const Shape a = of_rank(op.input(0), 2), b = of_rank(op.input(1), 2), c = of_rank(op.output(), 2);
  const auto batch_of = [](const Shape& shape) {
    return count_of(shape.slice(0, shape.rank() - 2));
  };
  const bool is_plain = op.is("MatMul");
  Matmul product{.batch = batch_of(c),
                 .m = c[c.rank() - 2],
                 .n = c[c.rank() - 1],
                 .transpose_a = op.attr(is_plain ? "transpose_a" : "adj_x").is_true(),
                 .transpose_b = op.attr(is_plain ? "transpose_b" : "adj_y").is_true()};
  product.k = a[a.rank() - (product.transpose_a ? 2 : 1)];
  if (batch_of(b) == 1 && !product.transpose_a) {
    product.m *= std::exchange(product.batch, 1);
  } else {
    // An operand of which only some batch axes broadcast is replayed as if none did.
    product.shares_a = batch_of(a) == 1 && product.batch > 1;
    product.shares_b = batch_of(b) == 1 && product.batch > 1;
  }
  return {{.family = Family::matmul, .element = op.floating(0), .matmul = product}};
}

Task einsum(const NodeView& op) {
  op.output();
  const std::optional<Contraction> product = contraction_of(op.shaped, op.node);
  if (!product) throw Unsupported{"its equation is no matrix product"};
  return {.kernel = {.family = Family::matmul,
                     .element = op.floating(0),
                     .matmul = {product->batch, product->m, product->k, product->n,
                                product->transpose_a, product->transpose_b}},
          .converts_layout = product->needs_transposing};
}

// The axes' windows are left for the caller.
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

void slide(const NodeView& op, Image& image, int64_t height, int64_t width) {
  const auto along = [&](int axis, int64_t size, int64_t window) {
    const shapes::Window moves = shapes::slide(op.shaped.typed, op.node, axis, size, window);
    return Axis{size,           moves.output,     window,         moves.stride,
                moves.dilation, moves.pad_before, moves.pad_after};
  };
  const int rows = image.channels_first ? 2 : 1;
  image.height = along(rows, image.height.input, height);
  image.width = along(rows + 1, image.width.input, width);
  NodeView::usable({image.height.output, image.width.output});
}

template <Family family>
Task convolution(const NodeView& op) {
  Image image = image_of(op, family == Family::conv_backward_data ? op.output() : op.input(0));
  const Shape filter =
      of_rank(family == Family::conv_backward_filter ? op.output() : op.input(1), 4, 4);
  // A depthwise filter has an axis for the input channels, and one for each one's outputs.
  const bool is_depthwise = op.op().starts_with("Depthwise");
  image.groups = is_depthwise ? image.in_channels : image.in_channels / filter[2];
  image.out_channels = is_depthwise ? count_of(filter.slice(2)) : filter[3];
  slide(op, image, filter[0], filter[1]);
  return {{.family = family, .element = op.floating_result(), .image = image}};
}

template <Family family>
Task batch_norm(const NodeView& op) {
  Shape shape = op.input(0);
  if (shape.rank() == 5) {
    // The spatial axes are all alike to it.
    const int first = op.is_channels_first() ? 2 : 1;
    shape = shape.slice(0, first) + Shape{shape[first] * shape[first + 1]} + shape.slice(first + 2);
  }
  Image image = image_of(op, shape);
  image.training = op.attr("is_training").is_true();
  return {{.family = family, .element = op.floating(0), .image = image}};
}

template <Family family>
Task pooling(const NodeView& op) {
  Image image = image_of(op, family == Family::pool_forward ? op.input(0) : op.output());
  const Shape window = of_rank(Shape(op.attr("ksize").integers()), 4, 4);
  const int rows = image.channels_first ? 2 : 1;
  if (window[0] != 1 || window[image.channels_first ? 1 : 3] != 1) {
    throw Unsupported{"it pools across the batch or the channels"};
  }
  image.average = op.op().starts_with("Avg");
  slide(op, image, window[rows], window[rows + 1]);
  return {{.family = family, .element = op.floating_result(), .image = image}};
}

constexpr OpRule kDenseRules[] = {
    {"MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3", matmul},
    {"Einsum", einsum},
    {"Conv2D DepthwiseConv2dNative", convolution<Family::conv_forward>},
    {"Conv2DBackpropInput DepthwiseConv2dNativeBackpropInput",
     convolution<Family::conv_backward_data>},
    {"Conv2DBackpropFilter DepthwiseConv2dNativeBackpropFilter",
     convolution<Family::conv_backward_filter>},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", batch_norm<Family::batch_norm_forward>},
    {"FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3",
     batch_norm<Family::batch_norm_backward>},
    {"MaxPool AvgPool", pooling<Family::pool_forward>},
    {"MaxPoolGrad AvgPoolGrad", pooling<Family::pool_backward>},
};

}  // namespace

std::span<const OpRule> dense_rules() { return kDenseRules; }

}  // namespace graphplace::replay
