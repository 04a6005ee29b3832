// Ops that quantize, or pretend to. Quantized layers stand beside their plain forms.
#include "analysis/shapes/common.h"
#include "tensorflow/ops/families.h"

namespace graphplace::shapes {
namespace {

// One range serves the whole tensor, unless an axis is named.
Shape ranges(const Context& op) {
  const Shape& input = op.input(0);
  const int64_t axis = op.attr("axis").integer().value_or(-1);
  if (axis == -1) return Shape::scalar();
  return {input.has_rank() ? input[normalized_axis(axis, input.rank())] : kUnknownDim};
}

Outputs with_ranges(const Context& op) { return {{op.input(0)}, {ranges(op)}, {ranges(op)}}; }

constexpr Rule kQuantizedRules[] = {
    {"Dequantize FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars "
     "FakeQuantWithMinMaxVarsPerChannel QuantizeAndDequantize QuantizeAndDequantizeV2 "
     "QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 UniformDequantize UniformQuantize "
     "UniformQuantizedClipByValue UniformRequantize",
     same_as_input},
    {"FakeQuantWithMinMaxArgsGradient", all_alike},
    {"FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient",
     like_inputs<1, 2, 3>},
    {"QuantizeAndDequantizeV4Grad QuantizeV2", with_ranges},
    {"QuantizeDownAndShrinkRange QuantizedBatchNormWithGlobalNormalization QuantizedInstanceNorm "
     "QuantizedRelu QuantizedRelu6 QuantizedReluX Requantize RequantizePerChannel",
     then_scalars<same_as_input>},
    {"QuantizedAdd QuantizedMul UniformQuantizedAdd", then_scalars<binary>},
    {"RequantizationRange RequantizationRangePerChannel", scalar_output},
};

}  // namespace

std::span<const Rule> quantized_rules() { return kQuantizedRules; }

}  // namespace graphplace::shapes
