// Ops that quantize, or pretend to. Quantized layers stand beside their plain forms.
#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

// One range serves the whole tensor, unless an axis is named.
Shape ranges(const Context& op) {
  const Shape& input = op.input(0);
  const int64_t axis = op.attr("axis").integer().value_or(-1);
  if (axis == -1) return Shape::scalar();
  return {input.has_rank() ? input[normalized_axis(axis, input.rank())] : kUnknownDim};
}

Outputs with_ranges(const Context& op) { return {{op.input(0)}, {ranges(op)}, {ranges(op)}}; }

constexpr OpRow kQuantizedOps[] = {
    {"Dequantize", kPerElement.with({.kernel = describe_quantizing})},
    {"FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel QuantizeAndDequantize "
     "QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 UniformDequantize "
     "UniformQuantize",
     kPerElement},
    {"FakeQuantWithMinMaxArgs", kUnary},
    {"UniformQuantizedClipByValue UniformRequantize", {.shape = same_as_input}},
    {"FakeQuantWithMinMaxArgsGradient", {.shape = all_alike, .overwrites = Overwrites::any}},
    {"FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient",
     {.shape = like_inputs<1, 2, 3>}},
    {"QuantizeAndDequantizeV4Grad", {.shape = with_ranges}},
    {"QuantizeV2",
     {.shape = with_ranges, .kernel = describe_quantizing, .reach = Reach::as_shapes_show}},
    {"QuantizeDownAndShrinkRange QuantizedBatchNormWithGlobalNormalization QuantizedInstanceNorm "
     "QuantizedRelu QuantizedRelu6 QuantizedReluX Requantize RequantizePerChannel",
     {.shape = then_scalars<same_as_input>}},
    {"QuantizedAdd QuantizedMul UniformQuantizedAdd", {.shape = then_scalars<binary>}},
    {"RequantizationRange RequantizationRangePerChannel", {.shape = scalar_output}},
};

}  // namespace

std::span<const OpRow> quantized_ops() { return kQuantizedOps; }

}  // namespace graphplace::tf::ops
