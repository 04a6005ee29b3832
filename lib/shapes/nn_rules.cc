// Convolution, pooling, normalisation, activations and losses.
#include <fmt/core.h>

#include "shapes/families.h"
#include "shapes/window.h"

namespace graphplace::shapes {
namespace {

int channel_axis(const Context& op, int rank) { return op.is_channels_first() ? 1 : rank - 1; }

// `window` has one size for each spatial axis.
Shape slid(const Context& op, Shape shape, const Shape& window) {
  const int first = op.is_channels_first() ? 2 : 1;
  for (int i = 0; i < window.rank(); ++i) {
    shape[first + i] = slide(op.typed(), op.node(), first + i, shape[first + i], window[i]).output;
  }
  return shape;
}

template <int kRank>
Shape convolution(const Context& op) {
  const Shape input = op.input_of_rank(0, kRank), filter = op.input_of_rank(1, kRank);
  const int channels = channel_axis(op, kRank);
  // A multiple makes it a grouped convolution.
  const Dim given = input[channels], taken = filter[kRank - 2];
  if (given != kUnknownDim && taken != kUnknownDim && (taken == 0 || given % taken != 0)) {
    fail(fmt::format("the channels differ: input {} and filter {}", input.to_string(),
                     filter.to_string()));
  }
  Shape shape = slid(op, input, filter.slice(0, kRank - 2));
  shape[channels] = filter[kRank - 1];
  return shape;
}

Shape depthwise_convolution(const Context& op) {
  const Shape input = op.input_of_rank(0, 4), filter = op.input_of_rank(1, 4);
  const int channels = channel_axis(op, 4);
  Shape shape = slid(op, input, filter.slice(0, 2));
  shape[channels] = dim_product(require_same(input, channels, filter, 2, "channels"), filter[3]);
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
Shape pooling(const Context& op) {
  const Shape window(op.attr("ksize").integers());
  if (window.rank() != kRank) fail(fmt::format("its ksize needs {} entries", kRank));
  Shape shape = op.input_of_rank(0, kRank);
  for (int axis = 0; axis < kRank; ++axis) {
    if (window[axis] < 1) fail("its ksize must be positive");
    shape[axis] = slide(op.typed(), op.node(), axis, shape[axis], window[axis]).output;
  }
  return shape;
}

Shape bias_add(const Context& op) {
  Shape shape = op.input_of_rank_at_least(0, 2);
  if (!shape.has_rank()) return shape;
  const int channels = channel_axis(op, shape.rank());
  shape[channels] = require_same(shape, channels, op.input_of_rank(1, 1), 0, "channels");
  return shape;
}

Shape channels_of(const Context& op) {
  const Shape input = op.input_of_rank_at_least(0, 2);
  return {input.has_rank() ? input[channel_axis(op, input.rank())] : kUnknownDim};
}

// The last output of V3 is cuDNN's; the CPU kernel makes it a scalar.
std::vector<TensorFacts> batch_norm(const Context& op) {
  const Shape channels = require_same(channels_of(op), op.input_of_rank(1, 1), "channels");
  return {{op.input(0)}, {channels}, {channels}, {channels}, {channels}, {Shape::scalar()}};
}

std::vector<TensorFacts> batch_norm_gradient(const Context& op) {
  const Shape channels = require_same(channels_of(op), op.input_of_rank(2, 1), "channels");
  return {{require_same(op.input(0), op.input(1))}, {channels}, {channels}, {{0}}, {{0}}};
}

Shape activation_gradient(const Context& op) { return require_same(op.input(0), op.input(1)); }

std::vector<TensorFacts> cross_entropy(const Context& op) {
  const Shape logits =
      require_same(broadcast(op.input(0), op.input(1)), Shape::of_rank(2), "ranks");
  return {{{logits[0]}}, {logits}};
}

std::vector<TensorFacts> sparse_cross_entropy(const Context& op) {
  Shape logits = op.input_of_rank(0, 2);
  logits[0] = require_same(logits, 0, op.input_of_rank(1, 1), 0, "batch sizes");
  return {{{logits[0]}}, {logits}};
}

Shape top_k(const Context& op) {
  Shape shape = op.input_of_rank_at_least(0, 1);
  if (!shape.has_rank()) return shape;
  const Dim k = op.input_count() > 1 ? op.size_in(1) : std::max(op.integer_attr("k"), kUnknownDim);
  Dim& last = shape[shape.rank() - 1];
  if (last != kUnknownDim && k > last) {
    fail(fmt::format("{} has no {} largest in a row", op.input(0).to_string(), k));
  }
  last = k;
  return shape;
}

Shape in_top_k(const Context& op) {
  return {require_same(op.input_of_rank(0, 2), 0, op.input_of_rank(1, 1), 0, "batch sizes")};
}

Shape resize(const Context& op) {
  const Shape input = op.input_of_rank(0, 4);
  const Shape size = require_same(op.shape_in(1), Shape::of_rank(2), "ranks");
  return {input[0], size[0], size[1], input[3]};
}

constexpr Rule kRules[] = {
    {"Conv2D _FusedConv2D", convolution<4>},
    {"Conv3D", convolution<5>},
    {"DepthwiseConv2dNative", depthwise_convolution},
    {"Conv2DBackpropInput", convolution_input_gradient},
    {"AvgPool3DGrad AvgPoolGrad Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput",
     described_by<0>},
    {"Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter",
     described_by<1>},
    {"AvgPool MaxPool MaxPoolWithArgmax", pooling<4>},
    {"AvgPool3D MaxPool3D", pooling<5>},
    {"BatchNormWithGlobalNormalization Elu LRN LeakyRelu LogSoftmax MaxPool3DGrad MaxPoolGrad "
     "MaxPoolGradV2 Relu Relu6 Selu Softmax Softplus Softsign",
     same_as_input},
    {"EluGrad LRNGrad LeakyReluGrad Relu6Grad ReluGrad SeluGrad SoftplusGrad SoftsignGrad",
     activation_gradient},
    {"BiasAdd BiasAddV1", bias_add},
    {"BiasAddGrad", channels_of},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", batch_norm},
    {"FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", batch_norm_gradient},
    {"SoftmaxCrossEntropyWithLogits", cross_entropy},
    {"SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy},
    {"L2Loss", scalar_output},
    {"TopK TopKV2", top_k},
    {"InTopK InTopKV2", in_top_k},
    {"ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor", resize},
    {"ResizeBilinearGrad", same_as<1>},
};

}  // namespace

std::span<const Rule> nn_rules() { return kRules; }

}  // namespace graphplace::shapes
