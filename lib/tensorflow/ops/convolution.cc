// Ops that move a window over an image: convolution, pooling and patches.
#include <fmt/core.h>

#include <cmath>

#include "analysis/shapes/common.h"
#include "analysis/shapes/window.h"
#include "tensorflow/ops/families.h"

namespace graphplace::shapes {
namespace {

// `window` has one size for each spatial axis.
Shape slid(const Context& op, Shape shape, const Shape& window, bool is_channels_first) {
  const int first = is_channels_first ? 2 : 1;
  for (int i = 0; i < window.rank(); ++i) {
    shape[first + i] = slide(op.typed(), op.node(), first + i, shape[first + i], window[i]).output;
  }
  return shape;
}

// The two have the same rank.
Shape convolved(const Context& op, const Shape& input, const Shape& filter,
                bool is_channels_first) {
  const int channels = is_channels_first ? 1 : input.rank() - 1;
  // A multiple makes it a grouped convolution.
  const Dim given = input[channels], taken = from_end(filter, 2);
  if (given != kUnknownDim && taken != kUnknownDim && (taken == 0 || given % taken != 0)) {
    fail(fmt::format("the channels differ: input {} and filter {}", input.to_string(),
                     filter.to_string()));
  }
  Shape shape = slid(op, input, without_last(filter, 2), is_channels_first);
  shape[channels] = from_end(filter, 1);
  return shape;
}

template <int kRank>
Shape convolution(const Context& op) {
  if (has_split_channels(op) || op.attr("filter_format").string().starts_with('O')) {
    return rank_only(op.input(0));
  }
  return convolved(op, op.input_of_rank(0, kRank), op.input_of_rank(1, kRank),
                   op.is_channels_first());
}

// Conv has any number of batch axes, which its attributes count as one.
Shape general_convolution(const Context& op) {
  const Shape filter = op.input_of_rank_at_least(1, 3);
  const Dim batch_dims = size_attr(op, "batch_dims");
  if (!filter.has_rank() || batch_dims > Shape::kMaxRank) return rank_only(op.input(0));
  const int batch = static_cast<int>(batch_dims);
  const Shape input = op.input_of_rank(0, batch + filter.rank() - 1);
  const bool is_channels_first = op.attr("data_format").string() == "CHANNELS_FIRST";
  return input.slice(0, batch) +
         convolved(op, Shape{1} + input.slice(batch), filter, is_channels_first).slice(1);
}

Shape pad_and_convolve(const Context& op) {
  return convolved(op, padded(op, op.input_of_rank(0, 4), 1), op.input_of_rank(2, 4), false);
}

Shape convolve_with_paddings_last(const Context& op) {
  const Shape input = padded(op, op.input_of_rank(0, 4), op.input_count() - 1);
  return convolved(op, input, op.input_of_rank(1, 4), op.is_channels_first());
}

Shape resize_pad_and_convolve(const Context& op) {
  const Shape input = op.input_of_rank(0, 4);
  const Shape resized = input.slice(0, 1) + sizes_in(op, 1, 2) + input.slice(3);
  return convolved(op, padded(op, resized, 2), op.input_of_rank(3, 4), false);
}

// The filter's third axis has the channels, and a fourth multiplies them.
template <int kFilterRank>
Shape depthwise(const Context& op) {
  const Shape input = op.input_of_rank(0, 4), filter = op.input_of_rank(1, kFilterRank);
  const int channels = channel_axis(op, 4);
  Shape shape = slid(op, input, filter.slice(0, 2), op.is_channels_first());
  shape[channels] = dim_product(require_same(input, channels, filter, 2, "channels"),
                                kFilterRank == 4 ? from_end(filter, 1) : 1);
  return shape;
}

// The sizes may be given in full, or only the height and width.
Shape convolution_input_gradient(const Context& op) {
  const Shape sizes = op.shape_in(0);
  if (sizes.rank() != 2) return sizes.has_rank() ? sizes : Shape::of_rank(4);
  const Shape batch = {op.input_of_rank(2, 4)[0]}, channels = {op.input_of_rank(1, 4)[2]};
  return op.is_channels_first() ? batch + channels + sizes : batch + sizes + channels;
}

template <int kInput, int kRank>
Shape sized_by(const Context& op) {
  return sizes_in(op, kInput, kRank);
}

template <int kRank>
Shape filter_gradient(const Context& op) {
  per_example<2, same_as_input>(op);
  return sizes_in(op, 1, kRank);
}

Outputs filter_and_bias_gradients(const Context& op) {
  const Shape filter = sizes_in(op, 1, 4);
  return {{filter}, {filter.slice(3)}};
}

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
    shape[axis] = slide(op.typed(), op.node(), axis, shape[axis], window[axis]).output;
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

constexpr Rule kConvolutionRules[] = {
    {"Conv2D _FusedConv2D _MklNativeConv2D _MklNativeConv2DWithBias _MklNativeFusedConv2D",
     convolution<4>},
    {"Conv3D _FusedConv3D _MklNativeConv3D _MklNativeFusedConv3D", convolution<5>},
    {"Conv", general_convolution},
    {"FusedPadConv2D", pad_and_convolve},
    {"FusedResizeAndPadConv2D", resize_pad_and_convolve},
    {"_MklNativePadWithConv2D _MklNativePadWithFusedConv2D", convolve_with_paddings_last},
    {"DepthwiseConv2dNative FusedDepthwiseConv2dNative _FusedDepthwiseConv2dNative "
     "_MklNativeDepthwiseConv2dNative _MklNativeFusedDepthwiseConv2dNative",
     depthwise<4>},
    {"Dilation2D", depthwise<3>},
    {"QuantizedConv2D QuantizedConv2DAndReluAndRequantize QuantizedConv2DAndRequantize "
     "QuantizedConv2DWithBiasAndReluAndRequantize QuantizedConv2DWithBiasAndRequantize "
     "QuantizedConv2DWithBiasSignedSumAndReluAndRequantize "
     "QuantizedConv2DWithBiasSumAndReluAndRequantize",
     then_scalars<convolution<4>>},
    {"QuantizedDepthwiseConv2DWithBiasAndReluAndRequantize", then_scalars<depthwise<4>>},
    // oneDNN may give these a range for each channel.
    {"QuantizedConv2DAndRelu QuantizedConv2DPerChannel QuantizedConv2DWithBias "
     "QuantizedConv2DWithBiasAndRelu QuantizedConv2DWithBiasSumAndRelu",
     then_unknown<convolution<4>>},
    {"QuantizedDepthwiseConv2D QuantizedDepthwiseConv2DWithBias "
     "QuantizedDepthwiseConv2DWithBiasAndRelu",
     then_unknown<depthwise<4>>},
    {"Conv2DBackpropInput _MklNativeConv2DBackpropInput",
     per_example<2, convolution_input_gradient>},
    {"AvgPoolGrad FractionalAvgPoolGrad _MklNativeAvgPoolGrad", per_example<1, sized_by<0, 4>>},
    {"DepthwiseConv2dNativeBackpropInput _MklNativeDepthwiseConv2dNativeBackpropInput",
     per_example<2, sized_by<0, 4>>},
    {"AvgPool3DGrad _MklNativeAvgPool3DGrad", per_example<1, sized_by<0, 5>>},
    {"Conv3DBackpropInputV2 _MklNativeConv3DBackpropInputV2", per_example<2, sized_by<0, 5>>},
    {"Conv2DBackpropFilter DepthwiseConv2dNativeBackpropFilter _MklNativeConv2DBackpropFilter "
     "_MklNativeDepthwiseConv2dNativeBackpropFilter",
     filter_gradient<4>},
    {"Conv3DBackpropFilterV2 _MklNativeConv3DBackpropFilterV2", filter_gradient<5>},
    {"_MklNativeConv2DBackpropFilterWithBias", filter_and_bias_gradients},
    {"Conv2DBackpropInputV2 Conv3DBackpropInput Dilation2DBackpropInput FractionalMaxPoolGrad "
     "MaxPool3DGrad MaxPoolGrad MaxPoolGradV2 _MklNativeMaxPool3DGrad _MklNativeMaxPoolGrad",
     per_example<2, same_as_input>},
    {"MaxPoolGradWithArgmax", per_example<1, same_as_input>},
    {"Conv2DBackpropFilterV2 Conv3DBackpropFilter Dilation2DBackpropFilter MaxPool3DGradGrad "
     "MaxPoolGradGrad MaxPoolGradGradV2",
     same_as<1>},
    {"AvgPool MaxPool MaxPoolGradGradWithArgmax MaxPoolWithArgmax _MklNativeAvgPool", pooling<4>},
    {"AvgPool3D MaxPool3D _MklNativeAvgPool3D", pooling<5>},
    {"MaxPoolV2", pooling_by_inputs},
    {"QuantizedAvgPool QuantizedMaxPool", then_scalars<pooling<4>>},
    {"_MklNativeMaxPool", then_unknown<pooling<4>>},
    {"_MklNativeMaxPool3D", then_unknown<pooling<5>>},
    {"FractionalAvgPool FractionalMaxPool", fractional_pooling},
    {"ExtractImagePatches", patches<4>},
    {"ExtractVolumePatches", patches<5>},
};

}  // namespace

std::span<const Rule> convolution_rules() { return kConvolutionRules; }

}  // namespace graphplace::shapes
