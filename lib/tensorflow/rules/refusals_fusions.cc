// Fused ops. Those that Grappler makes for one device or build may be saved and run on another.
#include <fmt/format.h>

#include "base/text.h"
#include "tensorflow/rules/refusals.h"

namespace graphplace::tf::rules::refusals {
namespace {

constexpr const char* kUnfuse = "save the graph before Grappler or a converter fuses it";

// Kernels that are registered only so that the node places, for oneDNN's pass to replace.
Verdict placeholder_kernel(const Node& /*node*/) {
  return Refusal{"needs_onednn", "to run, as it only stands in for oneDNN's", kUnfuse};
}

template <DType kType>
Verdict placeholder_for(const Node& node) {
  if (node.type() != kType) return std::nullopt;
  return Refusal{"needs_onednn", dtype_name(kType) + ", which it leaves to oneDNN's", kUnfuse};
}

Verdict bfloat16_matmul(const Node& node) {
  return node.is_after_2_14() ? Verdict() : placeholder_for<DType::bfloat16>(node);
}

// A kernel takes one of `firsts`, and then at most one of `activations`.
Verdict fusion_beyond(const Node& node, std::string_view firsts, std::string_view activations) {
  const std::vector<std::string_view> ops = node.attr("fused_ops").strings();
  const bool is_taken = !ops.empty() && is_one_of(ops[0], firsts) &&
                        (ops.size() == 1 || (ops.size() == 2 && is_one_of(ops[1], activations)));
  if (is_taken) return std::nullopt;
  return Refusal{
      "fused_ops", fmt::format("fused_ops [{}]", fmt::join(ops, ", ")),
      std::string(kUnfuse) + ", or run it on the device and build that it was fused for"};
}

Verdict cpu_convolution(const Node& node) {
  return fusion_beyond(node, "BiasAdd FusedBatchNorm", "Elu LeakyRelu Relu Relu6");
}

Verdict cpu_matmul(const Node& node) {
  return fusion_beyond(
      node, "BiasAdd",
      node.is_after_2_14() ? "Elu LeakyRelu Relu Relu6 Sigmoid Tanh" : "Elu LeakyRelu Relu Relu6");
}

Verdict gpu_convolution(const Node& node) {
  if (node.is_after_2_14()) return std::nullopt;
  return fusion_beyond(node, "BiasAdd", "Elu LeakyRelu Relu Relu6");
}

Verdict gpu_matmul(const Node& node) {
  if (node.is_after_2_14()) return std::nullopt;
  return fusion_beyond(node, "BiasAdd",
                       node.type() == DType::float16 ? "GeluApproximate GeluExact Relu Sigmoid Tanh"
                                                     : "GeluApproximate Relu");
}

// cuDNN trains through an activation only in float16 with channels last.
Verdict gpu_batch_norm(const Node& node) {
  if (!node.attr("is_training").is_true()) return std::nullopt;
  const auto refuse = [](const std::string& what) {
    return Refusal{"fused_activation", what + " in training", kUnfuse};
  };
  if (node.attr("activation_mode").string() != "Relu") {
    if (node.attr("num_side_inputs").integer() != 1) return std::nullopt;
    return refuse("a side input without an activation");
  }
  if (node.type() == DType::float32) return refuse("an activation of float32");
  if (node.shaped.typed.is_channels_first(node.id)) {
    return refuse("an activation with channels first");
  }
  return std::nullopt;
}

template <size_t kRank>
Verdict frozen_channels_first(const Node& node) {
  const std::string_view format = node.attr("data_format").string();
  if (format != (kRank == 4 ? "NCHW" : "NCDHW") || node.attr("is_training").is_true()) return {};
  return Refusal{"channels_first", fmt::format("data_format {} when is_training is false", format),
                 "transpose to channels last around it, as tf.gradients does"};
}

constexpr std::string_view kBatchNormGradients =
    "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3";

constexpr Limit kFusionLimits[] = {
    {"_FusedBatchNormEx _FusedConv3D _FusedDepthwiseConv2dNative", On::cpu, placeholder_kernel,
     OneDnn::accepts},
    {"_FusedConv2D", On::cpu, placeholder_for<DType::float16>},
    {"_FusedMatMul", On::cpu, bfloat16_matmul},
    {"_FusedConv2D", On::cpu, cpu_convolution},
    {"_FusedMatMul", On::cpu, cpu_matmul},
    {"_FusedConv2D", On::gpu, gpu_convolution},
    {"_FusedMatMul", On::gpu, gpu_matmul},
    {"_FusedBatchNormEx", On::gpu, gpu_batch_norm},
    {kBatchNormGradients, On::both, frozen_channels_first<4>, OneDnn::accepts},
    {kBatchNormGradients, On::both, frozen_channels_first<5>},
};

}  // namespace

std::span<const Limit> fusion_limits() { return kFusionLimits; }

}  // namespace graphplace::tf::rules::refusals
