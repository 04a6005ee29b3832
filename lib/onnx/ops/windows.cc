// Convolutions, pooling and resampling.

#include <fmt/core.h>

#include "analysis/cost/node_cost.h"
#include "base/containers.h"
#include "base/quantities.h"
#include "onnx/ops/context.h"
#include "onnx/ops/replay_rules.h"
#include "onnx/ops/scratch.h"

namespace graphplace::onnx::ops {
namespace {

using replay::NodeView;
using replay::Task;

// How a window moves, by a node's attributes.
class Geometry {
 public:
  Geometry(const std::function<Attr(std::string_view)>& attr, const Shape& filter, int axes)
      : auto_pad_(attr("auto_pad").string()), rounds_up_(attr("ceil_mode").is_true()) {
    const auto listed = [&](const char* name, int count, int64_t least) {
      Values values = attr(name).integers();
      if (values.empty()) values.assign(count, least);
      if (std::ssize(values) != count)
        fail(fmt::format("it has {} {} for {} spatial axes", values.size(), name, axes));
      if (std::ranges::any_of(values,
                              [&](int64_t each) { return each < least || each > INT32_MAX; }))
        fail(fmt::format("its {} are out of range", name));
      return values;
    };
    window = attr("kernel_shape") ? listed("kernel_shape", axes, 1) : filter.slice(2).dims();
    window.resize(axes, kUnknownDim);
    strides = listed("strides", axes, 1);
    dilations = listed("dilations", axes, 1);
    pads = listed("pads", 2 * axes, 0);
    output_padding = listed("output_padding", axes, 0);
  }
  Geometry(const Context& op, const Shape& filter, int axes)
      : Geometry([&](std::string_view name) { return op.node.attr(name); }, filter, axes) {}

  shapes::Window slide(int axis, Dim size) const {
    const bool is_same = auto_pad_.starts_with("SAME");
    shapes::Window moves{kUnknownDim, strides[axis], dilations[axis], pads[axis],
                         pads[axis + strides.size()]};
    if (size < 0 || window[axis] < 0) return moves;
    moves = shapes::slide(moves, is_same ? "SAME" : "EXPLICIT", size, window[axis]);
    const Dim rest = dim_sum(size, padding(axis)) - reach(axis);
    // A window that would start in the padding at the end does not count.
    const bool is_cut_off =
        rest > 0 ? rest % moves.stride != 0 : moves.output == 0 && -rest < moves.stride;
    if (rounds_up_ && !is_same && is_cut_off && moves.output * moves.stride < size + pads[axis])
      ++moves.output;
    return moves;
  }

  // As ONNX Runtime's pooling kernels count. They choose SAME padding as if there were no dilation,
  // and round toward zero, so a window that is a little too large still gives one output.
  Dim pooled(int axis, Dim size) const {
    if (size <= 0 || window[axis] < 0) return slide(axis, size).output;
    const Dim stride = strides[axis];
    const bool is_same = auto_pad_.starts_with("SAME");
    const Dim total = is_same ? window[axis] - 1 - (size - 1) % stride : padding(axis);
    const Dim before = is_same ? (total + (auto_pad_ == "SAME_LOWER" ? 1 : 0)) / 2 : pads[axis];
    const Dim rest = dim_sum(size, std::max<Dim>(total, 0)) + std::min<Dim>(total, 0) - reach(axis);
    Dim output = rest / stride + (rounds_up_ && rest % stride > 0 ? 2 : 1);
    if (rounds_up_ && output > 0 && times(output - 1, stride) - before >= size) --output;
    if (output < 0) fail(fmt::format("its window is larger than an axis of {}", size));
    return output;
  }

  // The size that slides to `size`.
  Dim spread(int axis, Dim size, Phase phase) const {
    if (size < 0 || window[axis] < 0) return kUnknownDim;
    const Dim strided = times(size, strides[axis]);
    const Dim whole = dim_sum(strided, dim_sum(reach(axis), output_padding[axis])) - strides[axis];
    // The kernels only ever cut their result, though the standard lets SAME extend it.
    if (auto_pad_.starts_with("SAME"))
      return phase == Phase::loading ? strided : std::clamp<Dim>(whole, 0, strided);
    if (whole < padding(axis)) fail("its pads are larger than its result");
    return whole - padding(axis);
  }

  Values window, strides, dilations, pads, output_padding;

 private:
  Dim reach(int axis) const { return dim_sum(times(window[axis] - 1, dilations[axis]), 1); }
  Dim padding(int axis) const { return pads[axis] + pads[axis + strides.size()]; }

  std::string_view auto_pad_;
  bool rounds_up_;
};

void require_image(const Shape& x) {
  if (x.rank() < 3) fail(fmt::format("its input {} has no spatial axis", x.to_string()));
}

Shape slid(const Context& op, const Shape& filter, Dim channels) {
  Shape shape = op.input(0);
  if (!shape.has_rank()) return {};
  require_image(shape);
  const Geometry geometry(op, filter, shape.rank() - 2);
  shape[1] = channels;
  for (int axis = 2; axis < shape.rank(); ++axis)
    shape[axis] = filter.has_rank() || op.phase == Phase::loading
                      ? geometry.slide(axis - 2, shape[axis]).output
                      : geometry.pooled(axis - 2, shape[axis]);
  return shape;
}

template <int kFilter>
Shape convolution(const Context& op) {
  const Shape& filter = op.input(kFilter);
  if (op.phase != Phase::loading)
    agree(op.input(0).size_along(1), times(filter.size_along(1), op.integer("group", 1)),
          "input's and filter's channels");
  return filter.has_rank() ? slid(op, filter, filter.size_along(0)) : Shape();
}

Shape pooling(const Context& op) { return slid(op, {}, op.input(0).size_along(1)); }

Shape spread(const Context& op, const Shape& filter, Dim channels) {
  Shape shape = op.input(0);
  if (!shape.has_rank()) return {};
  require_image(shape);
  const Geometry geometry(op, filter, shape.rank() - 2);
  const Shape stated(op.node.attr("output_shape").integers());
  shape[1] = channels;
  for (int axis = 2; axis < shape.rank(); ++axis)
    shape[axis] = stated.rank() > 0 ? std::max(from_end(stated, shape.rank() - axis), kUnknownDim)
                                    : geometry.spread(axis - 2, shape[axis], op.phase);
  return shape;
}

Shape transposed_convolution(const Context& op) {
  return spread(op, op.input(1), times(op.input(1).size_along(1), op.count("group")));
}

Shape unpooling(const Context& op) {
  return op.has(2) ? op.shape_in(2) : spread(op, {}, op.input(0).size_along(1));
}

Shape global_pooling(const Context& op) {
  Shape shape = op.input(0);
  for (int axis = 2; axis < shape.rank(); ++axis) shape[axis] = 1;
  return shape;
}

Shape resize(const Context& op) {
  Shape shape = op.input(0);
  if (!shape.has_rank()) return {};
  Values axes = op.node.attr("axes").integers();
  for (int axis = 0, all = axes.empty() ? shape.rank() : 0; axis < all; ++axis)
    axes.push_back(axis);
  const auto size_of = [&](size_t i) -> Dim& {
    return shape[normalized_axis(axes[i], shape.rank())];
  };
  const int scales_at = op.node.op == "Resize" && op.node.version() >= 11 ? 2 : 1;
  auto scales = op.has(scales_at) ? op.numbers(scales_at)
                                  : transformed(op.node.attr("scales").floats(),
                                                [](float each) -> double { return each; });
  const bool has_sizes = op.has(3) && op.input(3).elements() != 0;
  if (has_sizes) {
    const Shape sizes = op.shape_in(3);
    if (sizes.has_rank()) agree(sizes.rank(), std::ssize(axes), "numbers of sizes and axes");
    const std::string_view policy = op.node.attr("keep_aspect_ratio_policy").string();
    double scale = policy == "not_larger" ? INFINITY : 0;
    for (int i = 0; policy.starts_with("not_") && i < std::ssize(axes); ++i) {
      if (sizes.size_along(i) < 0 || size_of(i) <= 0) return rank_only(shape);
      const double own = static_cast<double>(sizes[i]) / static_cast<double>(size_of(i));
      scale = policy == "not_larger" ? std::min(scale, own) : std::max(scale, own);
    }
    for (int i = 0; i < std::ssize(axes); ++i)
      size_of(i) = policy.starts_with("not_") ? rounded(scale * static_cast<double>(size_of(i)))
                                              : sizes.size_along(i);
    return shape;
  }
  if (!scales) return rank_only(shape);
  agree(std::ssize(*scales), std::ssize(axes), "numbers of scales and axes");
  for (size_t i = 0; i < axes.size(); ++i) {
    const float size = static_cast<float>(size_of(i)) * static_cast<float>((*scales)[i]);
    size_of(i) =
        size_of(i) < 0 ? kUnknownDim : std::max(from_number(size, Element::int64), kUnknownDim);
  }
  return shape;
}

Shape grid_sample(const Context& op) {
  return op.input(0).slice(0, 2) + without_last(op.input(1), 1).slice(1);
}

Shape affine_grid(const Context& op) {
  const Shape size = op.shape_in(1);
  return size.slice(0, 1) + size.slice(2) + Shape{std::max(size.rank() - 2, 0)};
}

Shape roi_align(const Context& op) {
  return {op.input_of_rank(1, 2)[0], op.input_of_rank(0, 4)[1], op.count("output_height"),
          op.count("output_width")};
}

Shape roi_pool(const Context& op) {
  const auto size = [](Dim each) { return std::max(each, kUnknownDim); };
  return Shape{op.input_of_rank(1, 2)[0], op.input_of_rank(0, 4)[1]} +
         Shape(transformed(op.node.attr("pooled_shape").integers(), size));
}

Shape columns_to_image(const Context& op) {
  const Shape x = op.input_of_rank(0, 3);
  return Shape{x[0], exact_quotient(x[1], product_of(op.shape_in(2)))} + op.shape_in(1);
}

template <int kFilter, bool kIsTransposed = false>
std::optional<Arithmetic> convolution_work(const ShapedGraph& shaped, NodeId node) {
  const Shape filter = shaped.input_shape(node, kFilter);
  if (filter.rank() < 3) return Arithmetic();
  const auto is_plain = [&](const char* name) {
    return std::ranges::all_of(shaped.typed.attr(node, name).integers(),
                               [](int64_t each) { return each == 1; });
  };
  return arithmetic_of_convolution(
      kIsTransposed ? shaped.input_shape(node, 0) : shaped.output_shape(node),
      filter.slice(2) + Shape{filter[1], filter[0]}, false,
      is_plain("strides") && is_plain("dilations"));
}

// Of the forward pass from `x` to `y`. One spatial axis is taken for the width.
replay::Image image_between(const NodeView& op, const Shape& x, const Shape& y,
                            const Shape& filter) {
  const int axes = replay::of_rank(x, 3, 5).rank() - 2;
  const Geometry geometry([&](std::string_view name) { return op.attr(name); }, filter, axes);
  replay::Image image = {
      .batch = x[0], .in_channels = x[1], .out_channels = y[1], .channels_first = true};
  for (int axis = 0; axis < axes; ++axis) {
    const shapes::Window moves = geometry.slide(axis, x[axis + 2]);
    const Dim needed =
        (y[axis + 2] - 1) * moves.stride + (geometry.window[axis] - 1) * moves.dilation + 1;
    replay::Axis& own = axis + 1 == axes   ? image.width
                        : axis + 2 == axes ? image.height
                                           : image.depth;
    own = {x[axis + 2],
           y[axis + 2],
           geometry.window[axis],
           moves.stride,
           moves.dilation,
           moves.pad_before,
           std::max(moves.pad_after, needed - x[axis + 2] - moves.pad_before)};
  }
  return image;
}

template <bool kIsTransposed>
Task describe_convolving(const NodeView& op) {
  replay::Image image = kIsTransposed ? image_between(op, op.output(), op.input(0), op.input(1))
                                      : image_between(op, op.input(0), op.output(), op.input(1));
  image.groups = op.attr("group").integer().value_or(1);
  replay::Epilogue epilogue;
  if (!kIsTransposed) {
    image.has_constant_filter = op.is_constant(1);
    epilogue = {op.find_input("B").has_value(), op.find_input("Z").has_value()};
    add_stated_activation(op, epilogue);
  }
  return {
      {.family = kIsTransposed ? replay::Family::conv_backward_data : replay::Family::conv_forward,
       .element = op.floating(0),
       .image = image,
       .epilogue = epilogue}};
}

Task describe_pooling_window(const NodeView& op) {
  replay::Image image = image_between(op, op.input(0), op.output(), {});
  if (std::max({image.depth.dilation, image.height.dilation, image.width.dilation}) > 1)
    throw replay::Unsupported{"its window is dilated"};
  image.average = op.is("AveragePool");
  return {{.family = replay::Family::pool_forward, .element = op.floating(0), .image = image}};
}

template <replay::Reduce::Kind kKind>
Task describe_global_pooling(const NodeView& op) {
  std::vector<bool> is_reduced(replay::of_rank(op.input(0), 3).rank(), true);
  is_reduced[0] = is_reduced[1] = false;
  return reduce_input(op, kKind, is_reduced);
}

Task describe_resizing(const NodeView& op) {
  using enum replay::Resample::Method;
  const std::string_view mode = op.attr("mode").string();
  if (op.attr("antialias").is_true()) throw replay::Unsupported{"it is antialiased"};
  return resample_of(op, {mode.ends_with("linear") ? linear : mode == "cubic" ? cubic : nearest});
}

constexpr Op kConvolves = {.library = Library::dnn, .arithmetic = convolution_work<1>};
constexpr Op kConvolution = kConvolves.with({.kernel = describe_convolving<false>});

constexpr Row kWindowRows[] = {
    {"Conv", {.shape = convolution<1>, .op = kConvolution}},
    {"ms.FusedConv",
     {.shape = convolution<1>, .scratch = scratch::fused_convolution, .op = kConvolution}},
    {"ConvInteger", {.shape = convolution<1>, .op = kConvolves}},
    {"DeformConv",
     {.shape = convolution<1>,
      .scratch = scratch::deformable_convolution,
      .op = {.library = Library::blas, .arithmetic = convolution_work<1>}}},
    {"QLinearConv", {.shape = convolution<3>, .op = {.arithmetic = convolution_work<3>}}},
    {"ConvTranspose",
     {.shape = transposed_convolution,
      .op = kConvolves.with(
          {.arithmetic = convolution_work<1, true>, .kernel = describe_convolving<true>})}},
    {"AveragePool MaxPool",
     {.shape = pooling, .scratch = scratch::pooling, .op = {.kernel = describe_pooling_window}}},
    {"LpPool ms.QLinearAveragePool", {.shape = pooling}},
    {"MaxUnpool", {.shape = unpooling}},
    {"GlobalAveragePool",
     {.shape = global_pooling,
      .op = {.kernel = describe_global_pooling<replay::Reduce::Kind::mean>}}},
    {"GlobalMaxPool",
     {.shape = global_pooling,
      .op = {.kernel = describe_global_pooling<replay::Reduce::Kind::maximum>}}},
    {"GlobalLpPool ms.QLinearGlobalAveragePool", {.shape = global_pooling}},
    {"Resize Upsample",
     {.shape = resize, .scratch = scratch::resize, .op = {.kernel = describe_resizing}}},
    {"GridSample ms.GridSample", {.shape = grid_sample}},
    {"AffineGrid", {.shape = affine_grid}},
    {"RoiAlign", {.shape = roi_align}},
    {"MaxRoiPool", {.shape = roi_pool}},
    {"Col2Im", {.shape = columns_to_image}},
};

}  // namespace

std::span<const Row> window_rules() { return kWindowRows; }

}  // namespace graphplace::onnx::ops
