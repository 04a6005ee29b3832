// Normalization, activations and losses.
#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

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
Outputs batch_norm(const Context& op) {
  const Shape channels = require_same(channels_of(op), op.input_of_rank(1, 1), "channels");
  return {{op.input(0)}, {channels}, {channels}, {channels}, {channels}, {Shape::scalar()}};
}

Outputs batch_norm_gradient(const Context& op) {
  const Shape channels = require_same(channels_of(op), op.input_of_rank(2, 1), "channels");
  const Shape input = require_same(op.input(0), op.input(1));
  // The fused form ends with the gradient of its side input.
  return {{input}, {channels}, {channels}, {{0}}, {{0}}, {input}};
}

// What oneDNN keeps in the reserve spaces is its own affair.
template <Op::ShapeRule::EachOutput kRule>
Outputs without_reserves(const Context& op) {
  Outputs outputs = kRule(op);
  outputs.resize(3);
  return outputs;
}

Shape activation_gradient(const Context& op) { return require_same(op.input(0), op.input(1)); }

Outputs cross_entropy(const Context& op) {
  const Shape logits =
      require_same(broadcast(op.input(0), op.input(1)), Shape::of_rank(2), "ranks");
  return {{{logits[0]}}, {logits}};
}

Outputs sparse_cross_entropy(const Context& op) {
  Shape logits = op.input_of_rank(0, 2);
  logits[0] = require_same(logits, 0, op.input_of_rank(1, 1), 0, "batch sizes");
  return {{{logits[0]}}, {logits}};
}

Shape in_top_k(const Context& op) {
  return {require_same(op.input_of_rank(0, 2), 0, op.input_of_rank(1, 1), 0, "batch sizes")};
}

// With channels first, it works on copies that have them last.
int64_t transposed_images(const SizedNode& kernel) {
  const int copies = mentions(kernel.op(), "Grad") ? 3 : 2;
  return kernel.is_channels_first() ? saturating_product(kernel.bytes(kernel.output), copies) : 0;
}

template <Family family>
Task describe_batch_norm(const NodeView& op) {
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

Task describe_l2_loss(const NodeView& op) {
  return reduce_input(op, Reduce::Kind::l2_loss, std::vector<bool>(op.input(0).rank(), true));
}

Task describe_bias_gradient(const NodeView& op) {
  const int rank = of_rank(op.input(0), 2).rank();
  std::vector<bool> is_reduced(rank, true);
  is_reduced[op.is_channels_first() ? 1 : rank - 1] = false;
  return reduce_input(op, Reduce::Kind::sum, is_reduced);
}

template <Softmax::Kind kind>
Task describe_softmax(const NodeView& op) {
  const Shape logits = of_rank(op.input(0), 1);
  const int64_t columns = logits.dims().back();
  return {{.family = Family::softmax,
           .element = op.floating(0),
           .softmax = {kind, count_of(logits) / columns, columns}}};
}

Task describe_bias_add(const NodeView& op) {
  return elementwise(op, Formula::add, op.is_channels_first() ? Alignment{1, 1} : Alignment());
}

constexpr Op kActivationGradient = {.shape = activation_gradient, .overwrites = Overwrites::any};
constexpr Op kRectifierGradient = kActivationGradient.with({.reach = Reach::as_shapes_show});
constexpr Op kBiasAdd = kPerElement.with({.shape = bias_add, .overwrites = Overwrites::first});
constexpr Op kCrossEntropy = {.overwrites = Overwrites::logits, .reach = Reach::all_but_first_axis};
constexpr Op kSoftmax = {.shape = same_as_input,
                         .overwrites = Overwrites::first,
                         .scratch = {1, {}, gpu::softmax},
                         .reach = Reach::last_axis};

constexpr OpRow kNnOps[] = {
    {"BatchNormWithGlobalNormalization", kPerElement},
    {"Elu", kUnary.with({.kernel = formula<Formula::elu>})},
    {"LRN", {.shape = same_as_input, .reach = Reach::last_axis}},
    {"LeakyRelu", kUnary.with({.kernel = formula<Formula::leaky_relu>})},
    {"LogSoftmax", kSoftmax.with({.kernel = describe_softmax<Softmax::Kind::log>})},
    {"Relu", kUnary.with({.kernel = formula<Formula::relu>})},
    {"Relu6", kUnary.with({.kernel = formula<Formula::relu6>})},
    {"Selu", kUnary.with({.kernel = formula<Formula::selu>})},
    {"Softmax", kSoftmax.with({.kernel = describe_softmax<Softmax::Kind::plain>})},
    {"Softplus", kUnary.with({.kernel = formula<Formula::softplus>})},
    {"Softsign", kUnary.with({.kernel = formula<Formula::softsign>})},
    {"_MklFusedInstanceNorm _MklFusedMish _MklLayerNorm _MklSwish", {.shape = same_as_input}},
    {"Prelu", kBroadcasts.with({.kernel = formula<Formula::prelu>})},
    {"EluGrad", kRectifierGradient.with({.kernel = formula<Formula::elu_grad>})},
    {"LRNGrad", {.shape = activation_gradient}},
    {"LeakyReluGrad", kRectifierGradient.with({.kernel = formula<Formula::leaky_relu_grad>})},
    {"Relu6Grad", kRectifierGradient.with({.kernel = formula<Formula::relu6_grad>})},
    {"ReluGrad", kRectifierGradient.with({.kernel = formula<Formula::relu_grad>})},
    {"SeluGrad", kActivationGradient.with({.kernel = formula<Formula::selu_grad>})},
    {"SoftplusGrad", kActivationGradient.with({.kernel = formula<Formula::softplus_grad>})},
    {"SoftsignGrad", kActivationGradient.with({.kernel = formula<Formula::softsign_grad>})},
    {"BiasAdd", kBiasAdd.with({.kernel = describe_bias_add})},
    {"BiasAddV1", kBiasAdd.with({.kernel = formula<Formula::add>})},
    {"QuantizedBiasAdd", {.shape = then_scalars<bias_add>}},
    {"BiasAddGrad",
     {.shape = channels_of,
      .scratch = {1, {}, gpu::bias_gradient},
      .kernel = describe_bias_gradient}},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
     {.shape = batch_norm,
      .scratch = {1, transposed_images, gpu::batch_norm},
      .kernel = describe_batch_norm<Family::batch_norm_forward>,
      .reach = Reach::as_shapes_show}},
    {"_FusedBatchNormEx", {.shape = batch_norm, .scratch = {1, {}, gpu::batch_norm}}},
    {"FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3",
     {.shape = batch_norm_gradient,
      .scratch = {1, transposed_images, gpu::batch_norm_gradient},
      .kernel = describe_batch_norm<Family::batch_norm_backward>}},
    {"_FusedBatchNormGradEx",
     {.shape = batch_norm_gradient, .scratch = {1, {}, gpu::batch_norm_gradient}}},
    {"_MklNativeFusedBatchNorm _MklNativeFusedBatchNormEx _MklNativeFusedBatchNormV2 "
     "_MklNativeFusedBatchNormV3",
     {.shape = without_reserves<batch_norm>}},
    {"_MklNativeFusedBatchNormGrad _MklNativeFusedBatchNormGradV2 _MklNativeFusedBatchNormGradV3",
     {.shape = without_reserves<batch_norm_gradient>}},
    {"BatchNormWithGlobalNormalizationGrad", {.shape = like_inputs<0, 1, 2, 1, 3>}},
    {"SoftmaxCrossEntropyWithLogits",
     kCrossEntropy.with({.shape = cross_entropy,
                         .scratch = {1, {}, copy_of_input},
                         .kernel = describe_softmax<Softmax::Kind::cross_entropy>})},
    {"SparseSoftmaxCrossEntropyWithLogits",
     kCrossEntropy.with({.shape = sparse_cross_entropy,
                         .kernel = describe_softmax<Softmax::Kind::sparse_cross_entropy>})},
    {"L2Loss", {.shape = scalar_output, .kernel = describe_l2_loss}},
    {"InTopK InTopKV2",
     {.shape = in_top_k,
      .scratch = {2, {}, gpu::larger_predictions},
      .reach = Reach::all_but_first_axis}},
};

}  // namespace

std::span<const OpRow> nn_ops() { return kNnOps; }

}  // namespace graphplace::tf::ops
