// Normalisation, activations and losses.
#include "analysis/shapes/common.h"
#include "tensorflow/ops/families.h"

namespace graphplace::shapes {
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
template <Rule::FactsFunction kRule>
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

constexpr Rule kNnRules[] = {
    {"BatchNormWithGlobalNormalization Elu LRN LeakyRelu LogSoftmax Relu Relu6 Selu Softmax "
     "Softplus Softsign _MklFusedInstanceNorm _MklFusedMish _MklLayerNorm _MklSwish",
     same_as_input},
    {"Prelu", binary},
    {"EluGrad LRNGrad LeakyReluGrad Relu6Grad ReluGrad SeluGrad SoftplusGrad SoftsignGrad",
     activation_gradient},
    {"BiasAdd BiasAddV1", bias_add},
    {"QuantizedBiasAdd", then_scalars<bias_add>},
    {"BiasAddGrad", channels_of},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx", batch_norm},
    {"FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 _FusedBatchNormGradEx",
     batch_norm_gradient},
    {"_MklNativeFusedBatchNorm _MklNativeFusedBatchNormEx _MklNativeFusedBatchNormV2 "
     "_MklNativeFusedBatchNormV3",
     without_reserves<batch_norm>},
    {"_MklNativeFusedBatchNormGrad _MklNativeFusedBatchNormGradV2 _MklNativeFusedBatchNormGradV3",
     without_reserves<batch_norm_gradient>},
    {"BatchNormWithGlobalNormalizationGrad", like_inputs<0, 1, 2, 1, 3>},
    {"SoftmaxCrossEntropyWithLogits", cross_entropy},
    {"SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy},
    {"L2Loss", scalar_output},
    {"InTopK InTopKV2", in_top_k},
};

}  // namespace

std::span<const Rule> nn_rules() { return kNnRules; }

}  // namespace graphplace::shapes
