// Convolutions, with their gradients and their fused and quantized forms.
#include <fmt/core.h>

#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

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

template <int kRank>
Shape filter_gradient(const Context& op) {
  per_example<2, same_as_input>(op);
  return sizes_in(op, 1, kRank);
}

Outputs filter_and_bias_gradients(const Context& op) {
  const Shape filter = sizes_in(op, 1, 4);
  return {{filter}, {filter.slice(3)}};
}

// Which of its three passes a convolution's op is.
Family pass_of(std::string_view op) {
  if (mentions(op, "Input")) return Family::conv_backward_data;
  return mentions(op, "Filter") ? Family::conv_backward_filter : Family::conv_forward;
}

// The gradients unfold images into a matrix of patches: as many as it takes to fill a cache,
// whatever the batch.
int64_t unfolded_images(const SizedNode& kernel) {
  const bool is_for_input = pass_of(kernel.op()) == Family::conv_backward_data;
  const Shape& filter = is_for_input ? kernel.inputs[1] : kernel.output;
  const Shape& gradient = kernel.inputs[2];
  const int spatial = filter.rank() - 2, first = kernel.is_channels_first() ? 2 : 1;
  if (spatial < 2 || gradient.rank() != filter.rank()) return 0;
  const int64_t patches =
      saturating_product(gradient.slice(first, first + spatial).elements().value_or(INT64_MAX),
                         kernel.bytes(filter.slice(0, spatial + 1)));
  const int64_t per_image = saturating_sum(saturating_sum(patches, kernel.bytes(gradient.slice(1))),
                                           kernel.bytes(filter));
  // An image that can keep the threads busy goes alone. Two threads are assumed.
  constexpr int64_t kCache = 30 << 20, kEnoughForThreads = 2 * (256 << 10);
  const bool goes_alone =
      is_for_input && (gradient[0] == 1 || (spatial == 2 && per_image >= kEnoughForThreads));
  const int64_t bytes = per_image == 0 || goes_alone
                            ? patches
                            : saturating_product((kCache - 1) / per_image + 1, patches);
  // Volumes have a slower way that needs no room.
  constexpr int64_t kMostOverhead = 25;
  return spatial == 3 && bytes / std::max<int64_t>(kernel.all_operands(), 1) > kMostOverhead
             ? 0
             : bytes;
}

// A grouped convolution shuffles its operands.
int64_t grouped_convolution(const SizedNode& kernel) {
  const Shape &image = kernel.inputs[0], &filter = kernel.inputs[1];
  if (image.rank() != 4 || filter.rank() != 4) return 0;
  const Dim channels = image[kernel.is_channels_first() ? 1 : 3];
  return channels == filter[2] ? 0 : kernel.all_operands();
}

bool are_all_ones(const Attr& steps) {
  return std::ranges::all_of(steps.integers(), [](int64_t step) { return step == 1; });
}

// Of a convolution, or of either gradient.
Shape filter_of(const ShapedGraph& shaped, NodeId node) {
  const std::string_view op = shaped.graph().op(node);
  if (mentions(op, "Filter")) return shaped.output_shape(node);
  return shaped.input_shape(node, op == "FusedResizeAndPadConv2D" ? 3
                                  : op == "FusedPadConv2D"        ? 2
                                                                  : 1);
}

// All three passes of a convolution cost what the forward one does.
std::optional<Arithmetic> convolution_arithmetic(const ShapedGraph& shaped, NodeId node) {
  const std::string_view op = shaped.graph().op(node);
  const bool has_unit_steps = are_all_ones(shaped.typed.attr(node, "strides")) &&
                              are_all_ones(shaped.typed.attr(node, "dilations"));
  return arithmetic_of_convolution(
      mentions(op, "Backprop") ? shaped.input_shape(node, 2) : shaped.output_shape(node),
      filter_of(shaped, node), mentions(op, "Depthwise"), mentions(op, "Conv2D") && has_unit_steps);
}

Task describe_convolution(const NodeView& op) {
  const Family family = pass_of(op.op());
  const Shape x = family == Family::conv_backward_data ? op.output() : op.input(0);
  Image image = image_of(op, x);
  const int spatial = x.rank() - 2;
  const Shape filter = of_rank(family == Family::conv_backward_filter ? op.output() : op.input(1),
                               x.rank(), x.rank());
  // A depthwise filter has an axis for the input channels, and one for each one's outputs.
  const bool is_depthwise = mentions(op.op(), "Depthwise");
  image.groups = is_depthwise ? image.in_channels : image.in_channels / filter[spatial];
  image.out_channels = is_depthwise ? count_of(filter.slice(2)) : filter[spatial + 1];
  image.has_constant_filter = family == Family::conv_forward && op.is_constant(1);
  slide_image(op, image, filter.slice(0, spatial));
  return {{.family = family,
           .element = op.floating_result(),
           .image = image,
           .epilogue = stated_epilogue(op)}};
}

constexpr Op kConvolution = {.library = Library::dnn, .arithmetic = convolution_arithmetic};
constexpr Op kReplayed = kConvolution.with({.kernel = describe_convolution});
constexpr Op kByExample = kConvolution.with({.reach = Reach::all_but_first_axis});
constexpr Op kConv2D = kConvolution.with(
    {.shape = convolution<4>, .scratch = {2, grouped_convolution, gpu::convolution}});
constexpr Op kConvolutionGradient =
    kReplayed.with({.scratch = {3, unfolded_images, gpu::convolution}});

constexpr Op kDepthwise = {.scratch = {2, {}, gpu::depthwise_convolution},
                           .kernel = describe_convolution};
constexpr Op kDepthwiseGradient = kDepthwise.with({.scratch = {3, {}, gpu::depthwise_convolution}});

constexpr OpRow kConvolutionOps[] = {
    {"Conv2D", kByExample.with(kConv2D).with({.kernel = describe_convolution})},
    {"Conv", kByExample.with(kConv2D).with({.shape = general_convolution})},
    {"_FusedConv2D", kConv2D.with(kReplayed)},
    {"_MklNativeConv2D _MklNativeConv2DWithBias _MklNativeFusedConv2D",
     kReplayed.with({.shape = convolution<4>})},
    {"Conv3D", kByExample.with(kReplayed).with(
                   {.shape = convolution<5>, .scratch = {2, {}, gpu::convolution}})},
    {"_FusedConv3D _MklNativeConv3D _MklNativeFusedConv3D",
     kReplayed.with({.shape = convolution<5>})},
    {"FusedPadConv2D", kByExample.with({.shape = pad_and_convolve})},
    {"FusedResizeAndPadConv2D", kByExample.with({.shape = resize_pad_and_convolve})},
    {"_MklNativePadWithConv2D _MklNativePadWithFusedConv2D",
     kConvolution.with({.shape = convolve_with_paddings_last})},
    {"DepthwiseConv2dNative", kByExample.with(kDepthwise).with({.shape = depthwise<4>})},
    {"FusedDepthwiseConv2dNative _FusedDepthwiseConv2dNative _MklNativeDepthwiseConv2dNative "
     "_MklNativeFusedDepthwiseConv2dNative",
     kReplayed.with({.shape = depthwise<4>})},
    {"Dilation2D", {.shape = depthwise<3>, .reach = Reach::all_but_first_axis}},
    {"QuantizedConv2D QuantizedConv2DAndReluAndRequantize QuantizedConv2DAndRequantize "
     "QuantizedConv2DWithBiasAndReluAndRequantize QuantizedConv2DWithBiasAndRequantize "
     "QuantizedConv2DWithBiasSignedSumAndReluAndRequantize "
     "QuantizedConv2DWithBiasSumAndReluAndRequantize",
     kConvolution.with({.shape = then_scalars<convolution<4>>})},
    {"QuantizedDepthwiseConv2DWithBiasAndReluAndRequantize",
     kConvolution.with({.shape = then_scalars<depthwise<4>>})},
    {"QuantizedConv2DAndRelu QuantizedConv2DPerChannel QuantizedConv2DWithBias "
     "QuantizedConv2DWithBiasAndRelu QuantizedConv2DWithBiasSumAndRelu",
     kConvolution.with({.shape = then_unknown<convolution<4>>})},
    {"QuantizedDepthwiseConv2D QuantizedDepthwiseConv2DWithBias "
     "QuantizedDepthwiseConv2DWithBiasAndRelu",
     kConvolution.with({.shape = then_unknown<depthwise<4>>})},
    {"Conv2DBackpropInput",
     kConvolutionGradient.with({.shape = per_example<2, convolution_input_gradient>,
                                .reach = Reach::all_but_first_axis})},
    {"_MklNativeConv2DBackpropInput",
     kConvolution.with({.shape = per_example<2, convolution_input_gradient>})},
    {"DepthwiseConv2dNativeBackpropInput",
     kByExample.with(kDepthwiseGradient).with({.shape = per_example<2, sized_by<0, 4>>})},
    {"_MklNativeDepthwiseConv2dNativeBackpropInput",
     kConvolution.with({.shape = per_example<2, sized_by<0, 4>>})},
    {"Conv3DBackpropInputV2", kConvolutionGradient.with({.shape = per_example<2, sized_by<0, 5>>,
                                                         .reach = Reach::all_but_first_axis})},
    {"_MklNativeConv3DBackpropInputV2",
     kConvolution.with({.shape = per_example<2, sized_by<0, 5>>})},
    {"Conv2DBackpropFilter", kConvolutionGradient.with({.shape = filter_gradient<4>})},
    {"DepthwiseConv2dNativeBackpropFilter",
     kConvolution.with(kDepthwiseGradient).with({.shape = filter_gradient<4>})},
    {"_MklNativeConv2DBackpropFilter _MklNativeDepthwiseConv2dNativeBackpropFilter",
     kConvolution.with({.shape = filter_gradient<4>})},
    {"Conv3DBackpropFilterV2", kConvolutionGradient.with({.shape = filter_gradient<5>})},
    {"_MklNativeConv3DBackpropFilterV2", kConvolution.with({.shape = filter_gradient<5>})},
    {"_MklNativeConv2DBackpropFilterWithBias",
     kConvolution.with({.shape = filter_and_bias_gradients})},
    {"Conv2DBackpropInputV2 Conv3DBackpropInput",
     kReplayed.with(
         {.shape = per_example<2, same_as_input>, .scratch = {3, {}, gpu::convolution}})},
    {"Dilation2DBackpropInput", {.shape = per_example<2, same_as_input>}},
    {"Conv2DBackpropFilterV2 Conv3DBackpropFilter",
     kReplayed.with({.shape = same_as<1>, .scratch = {3, {}, gpu::convolution}})},
    {"Dilation2DBackpropFilter", {.shape = same_as<1>}},
    {"UniformQuantizedConvolution UniformQuantizedConvolutionHybrid XlaConv XlaConvV2",
     {.library = Library::dnn, .arithmetic = unknown_arithmetic}},
    {"_FusedQuantizedConv2D _MklConv2D _MklConv2DBackpropFilter _MklConv2DBackpropFilterWithBias "
     "_MklConv2DBackpropInput _MklConv2DWithBias _MklConv3D _MklConv3DBackpropFilterV2 "
     "_MklConv3DBackpropInputV2 _MklDepthwiseConv2dNative _MklDepthwiseConv2dNativeBackpropFilter "
     "_MklDepthwiseConv2dNativeBackpropInput _MklFusedConv2D _MklFusedDepthwiseConv2dNative "
     "_MklPadWithConv2D _MklPadWithFusedConv2D _MklQuantizedConv2D _MklQuantizedConv2DAndRelu "
     "_MklQuantizedConv2DAndReluAndRequantize _MklQuantizedConv2DAndRequantize "
     "_MklQuantizedConv2DPerChannel _MklQuantizedConv2DWithBias "
     "_MklQuantizedConv2DWithBiasAndRelu _MklQuantizedConv2DWithBiasAndReluAndRequantize "
     "_MklQuantizedConv2DWithBiasAndRequantize "
     "_MklQuantizedConv2DWithBiasSignedSumAndReluAndRequantize "
     "_MklQuantizedConv2DWithBiasSumAndRelu _MklQuantizedConv2DWithBiasSumAndReluAndRequantize",
     kConvolution},
    {"_FusedQuantizedDepthwiseConv2D _MklQuantizedDepthwiseConv2D "
     "_MklQuantizedDepthwiseConv2DWithBias _MklQuantizedDepthwiseConv2DWithBiasAndRelu "
     "_MklQuantizedDepthwiseConv2DWithBiasAndReluAndRequantize",
     kConvolution},
};

}  // namespace

std::span<const OpRow> convolution_ops() { return kConvolutionOps; }

}  // namespace graphplace::tf::ops
