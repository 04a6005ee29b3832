// Pooling, and the ops that extract patches.
#include <fmt/core.h>

#include <cmath>

#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

Shape window_attr(const Context& op, std::string_view name, int rank) {
  Shape window(op.attr(name).integers());
  if (window.rank() != rank) fail(fmt::format("its {} needs {} entries", name, rank));
  for (const Dim size : window.dims()) {
    if (size < 1) fail(fmt::format("its {} must be positive", name));
  }
  return window;
}

template <int kRank>
Shape pooling(const Context& op) {
  if (has_split_channels(op)) return rank_only(op.input(0));
  const Shape window = window_attr(op, "ksize", kRank);
  Shape shape = op.input_of_rank(0, kRank);
  for (int axis = 0; axis < kRank; ++axis) {
    shape[axis] = slide_node(op.typed(), op.node(), axis, shape[axis], window[axis]).output;
  }
  return shape;
}

Shape pooling_by_inputs(const Context& op) {
  if (has_split_channels(op)) return rank_only(op.input(0));
  const Shape window = sizes_in(op, 1, 4), strides = sizes_in(op, 2, 4);
  const std::string_view padding = op.attr("padding").string();
  Shape shape = op.input_of_rank(0, 4);
  // No kernel pools over the batch.
  for (int axis = 1; axis < 4; ++axis) {
    if (strides[axis] == 0) fail("a stride is 0");
    shape[axis] = strides[axis] == kUnknownDim
                      ? kUnknownDim
                      : slide({.stride = strides[axis]}, padding, shape[axis], window[axis]).output;
  }
  return shape;
}

// The last two outputs hold the boundaries between the rows and between the columns.
Outputs fractional_pooling(const Context& op) {
  const std::vector<float> ratios = op.attr("pooling_ratio").floats();
  Shape shape = op.input_of_rank(0, 4);
  for (int axis = 0; axis < 4; ++axis) {
    const bool is_valid = ratios.size() == 4 && ratios[axis] >= 1;
    if (!is_valid) fail("its pooling_ratio needs 4 entries of 1 or more");
    Dim& size = shape[axis];
    // The kernel divides in single precision, and counts in 32 bits.
    size = size == kUnknownDim || size > INT32_MAX
               ? kUnknownDim
               : static_cast<Dim>(std::floor(static_cast<float>(size) / ratios[axis]));
  }
  return {{shape}, {{dim_sum(shape[1], 1)}}, {{dim_sum(shape[2], 1)}}};
}

template <int kRank>
Shape patches(const Context& op) {
  const Shape window = window_attr(op, "ksizes", kRank).slice(1, kRank - 1);
  Shape shape = slid(op, op.input_of_rank(0, kRank), window, false);
  for (const Dim size : window.dims()) shape[kRank - 1] = dim_product(shape[kRank - 1], size);
  return shape;
}

// It finds the maxima again, and keeps an index for each.
int64_t pooling_indices(const SizedNode& kernel) {
  return kernel.inputs[1].bytes(DType::int64).value_or(0);
}

template <Family family>
Task describe_pooling(const NodeView& op) {
  const Shape x = family == Family::pool_forward ? op.input(0) : op.output();
  Image image = image_of(op, x);
  const Shape window = of_rank(Shape(op.attr("ksize").integers()), x.rank(), x.rank());
  const int rows = image.channels_first ? 2 : 1;
  if (window[0] != 1 || window[image.channels_first ? 1 : x.rank() - 1] != 1) {
    throw Unsupported{"it pools across the batch or the channels"};
  }
  image.average = op.op().starts_with("Avg");
  slide_image(op, image, window.slice(rows, rows + x.rank() - 2));
  return {{.family = family, .element = op.floating_result(), .image = image}};
}

constexpr Op kPool = {.scratch = {1, {}, gpu::pooling}, .reach = Reach::all_but_first_axis};
constexpr Op kPoolGradient = {.scratch = {2, {}, gpu::pooling_gradient}};
constexpr Op kMaxPoolGradient = {.traits = kNotInPlaceOnGpu,
                                 .shape = per_example<2, same_as_input>,
                                 .overwrites = Overwrites::first,
                                 .scratch = {3, pooling_indices, gpu::pooling_gradient}};

constexpr OpRow kPoolingOps[] = {
    {"AvgPoolGrad", kPoolGradient.with({.shape = per_example<1, sized_by<0, 4>>,
                                        .kernel = describe_pooling<Family::pool_backward>})},
    {"FractionalAvgPoolGrad _MklNativeAvgPoolGrad", {.shape = per_example<1, sized_by<0, 4>>}},
    {"AvgPool3DGrad", kPoolGradient.with({.shape = per_example<1, sized_by<0, 5>>,
                                          .kernel = describe_pooling<Family::pool_backward>})},
    {"_MklNativeAvgPool3DGrad", kPoolGradient.with({.shape = per_example<1, sized_by<0, 5>>})},
    {"MaxPool3DGrad", kPoolGradient.with({.shape = per_example<2, same_as_input>,
                                          .kernel = describe_pooling<Family::pool_backward>})},
    {"FractionalMaxPoolGrad _MklNativeMaxPool3DGrad _MklNativeMaxPoolGrad",
     {.shape = per_example<2, same_as_input>}},
    {"MaxPoolGrad", kMaxPoolGradient.with({.traffic = Traffic::ignores_second,
                                           .kernel = describe_pooling<Family::pool_backward>})},
    {"MaxPoolGradV2", kMaxPoolGradient},
    {"MaxPoolGradWithArgmax",
     {.shape = per_example<1, same_as_input>, .overwrites = Overwrites::first}},
    {"MaxPool3DGradGrad MaxPoolGradGrad MaxPoolGradGradV2", {.shape = same_as<1>}},
    {"AvgPool MaxPool",
     kPool.with({.shape = pooling<4>, .kernel = describe_pooling<Family::pool_forward>})},
    {"MaxPoolGradGradWithArgmax _MklNativeAvgPool", {.shape = pooling<4>}},
    {"MaxPoolWithArgmax", {.shape = pooling<4>, .reach = Reach::all_but_first_axis}},
    {"AvgPool3D MaxPool3D",
     kPool.with({.shape = pooling<5>, .kernel = describe_pooling<Family::pool_forward>})},
    {"_MklNativeAvgPool3D", {.shape = pooling<5>}},
    {"MaxPoolV2", kPool.with({.shape = pooling_by_inputs})},
    {"QuantizedAvgPool QuantizedMaxPool", {.shape = then_scalars<pooling<4>>}},
    {"_MklNativeMaxPool", {.shape = then_unknown<pooling<4>>}},
    {"_MklNativeMaxPool3D", {.shape = then_unknown<pooling<5>>}},
    {"FractionalAvgPool FractionalMaxPool",
     {.shape = fractional_pooling, .reach = Reach::all_but_first_axis}},
    {"ExtractImagePatches", {.shape = patches<4>, .reach = Reach::all_but_first_axis}},
    {"ExtractVolumePatches", {.shape = patches<5>, .reach = Reach::all_but_first_axis}},
};

}  // namespace

std::span<const OpRow> pooling_ops() { return kPoolingOps; }

}  // namespace graphplace::tf::ops
