#include <algorithm>

#include "base/text.h"
#include "tensorflow/deploy/batches/tracing.h"

namespace graphplace::tf::deploy {
namespace {

using Kind = CloneLayout::Kind;

constexpr std::string_view kSumming =
    "Sum MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum L2Loss UnsortedSegmentSum Bincount";

constexpr std::string_view kSummingGradients =
    "BiasAddGrad ScatterNd SparseToDense TensorScatterAdd BlockLSTMGrad BlockLSTMGradV2 "
    "LSTMBlockCellGrad CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3 "
    "FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient "
    "QuantizeAndDequantizeV4Grad BatchNormWithGlobalNormalizationGrad";

// Linear in each input, if the others are held still.
constexpr std::string_view kLinear =
    "Identity Reshape Neg Sum Squeeze ExpandDims Cast Transpose Mul MatMul RsqrtGrad SqrtGrad "
    "Slice StridedSlice StridedSliceGrad Pad";

}  // namespace

bool sums_rows(std::string_view op, bool is_gradient) {
  return is_one_of(op, kSumming) || (is_gradient && (is_one_of(op, kSummingGradients) ||
                                                     op.find("BackpropFilter") != op.npos));
}

bool passes_sum_on(const Roles& roles, const Operands& inputs) {
  const Graph& graph = roles.graph;
  if (!roles.is_gradient[inputs.node] || inputs.any(Kind::mean) || inputs.any(Kind::fold))
    return false;
  size_t sums = 0;
  bool adds_other_values = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].kind == Kind::sum) {
      if (!roles.is_gradient[inputs.ports[i].node]) return false;
      ++sums;
    } else if (roles.loops.flow(graph.behind_identities(inputs.ports[i]).node) !=
               Flow::loop_switch) {
      // A loop's accumulator does not count, as it starts from zero.
      adds_other_values = true;
    }
  }

  const std::string_view op = inputs.op;
  const bool starts_with_sum = inputs[0].kind == Kind::sum;
  if (is_one_of(op, "AddN Add AddV2 Pack")) return !adds_other_values;
  // What a gradient selects against is zeros.
  const auto is_zeros = [&](Port port) {
    return roles.is_gradient[port.node] &&
           split(graph.name(port.node), '/').back().starts_with("zeros");
  };
  if (op.starts_with("Select"))
    return sums == 1 && !starts_with_sum && std::ranges::any_of(inputs.ports, is_zeros);
  if (roles.loops.flow(inputs.node) != Flow::plain)
    return roles.loops.of(inputs.node) != kOutermost;
  if (op.ends_with("Grad") && starts_with_sum) return false;
  if (op == "ConcatV2") return sums + 1 == inputs.size();
  return sums == 1 && (is_one_of(op, kLinear) || (op == "RealDiv" && starts_with_sum));
}

}  // namespace graphplace::tf::deploy
