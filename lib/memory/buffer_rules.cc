#include "memory/buffer_rules.h"

#include <algorithm>

#include "base/text.h"

namespace graphplace {

BufferRules::Kind BufferRules::classify(std::string_view op) {
  constexpr std::pair<Kind, std::string_view> kKinds[] = {
      {Kind::views_first,
       "Bitcast CheckNumerics DebugGradientIdentity DestroyTemporaryVariable EnsureShape Enter "
       "Exit ExpandDims GuaranteeConst Identity LoopCond NextIteration PlaceholderWithDefault "
       "PreventGradient Print Reshape Squeeze StopGradient Switch _ParallelConcatUpdate _SwitchN"},
      {Kind::views_variable, "ReadVariableOp"},
      {Kind::views_each, "IdentityN"},
      {Kind::views_live, "Merge"},
      {Kind::views_if_unchanged,
       "All Any BroadcastTo Cast Max Mean Min Pack Pad PadV2 Prod Slice StridedSlice Sum Tile "
       "Transpose"},
      {Kind::views_rows, "Split Unpack"},
      {Kind::overwrites_any,
       "Abs Add AddN AddV2 Ceil Cos Div DivNoNan Elu EluGrad Erf Exp Expm1 Floor FloorDiv FloorMod "
       "Inv InvGrad LeakyRelu LeakyReluGrad Log Log1p LogicalAnd LogicalNot LogicalOr Maximum "
       "Minimum Mul MulNoNan Neg OnesLike Pow RealDiv Reciprocal ReciprocalGrad Relu Relu6 "
       "Relu6Grad ReluGrad Round Rsqrt RsqrtGrad Select SelectV2 Selu SeluGrad Sigmoid SigmoidGrad "
       "Sign Sin Snapshot Softplus SoftplusGrad Softsign SoftsignGrad Sqrt SqrtGrad Square "
       "SquaredDifference Sub Tanh TanhGrad ZerosLike"},
      {Kind::overwrites_first,
       "BiasAdd BiasAddV1 FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 FusedBatchNormGrad "
       "FusedBatchNormGradV2 FusedBatchNormGradV3 LogSoftmax MaxPoolGrad Softmax"},
      {Kind::overwrites_logits,
       "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits"},
  };
  for (const auto& [kind, ops] : kKinds) {
    if (is_one_of(op, ops)) return kind;
  }
  return Kind::allocates;
}

BufferRules::BufferRules(const ShapedGraph& shaped, const Step& step) : shaped_(shaped) {
  const Graph& graph = shaped.graph();
  for (const std::string_view op : graph.ops().names()) kinds_.push_back(classify(op));
  for (NodeId node = 0; node < graph.size(); ++node) {
    const std::string_view op = graph.op(node);
    const bool is_sparse = op == "ResourceGather" || op.starts_with("ResourceScatter") ||
                           op.starts_with("ResourceSparseApply");
    if (!is_sparse || !step.runs[node]) continue;
    for (const Port& input : graph.data_inputs(node)) {
      if (const NodeId variable = shaped.facts(input).handle_of; variable != kNoNode) {
        copied_on_read_.insert(variable);
      }
    }
  }
}

bool BufferRules::changes_nothing(NodeId node) const {
  const auto inputs = shaped_.graph().data_inputs(node);
  const Shape &from = shaped_.shape(inputs[0]), &to = shaped_.shape({node, 0});
  if (shaped_.typed.type(inputs[0]).dtype != shaped_.typed.type({node, 0}).dtype ||
      !from.elements() || from.elements() != to.elements()) {
    return false;
  }
  // A reversal or a transposition keeps the size, and may still move the elements.
  const std::string_view op = shaped_.graph().op(node);
  if (op != "Transpose" && op != "StridedSlice") return true;
  std::optional<Values> last = shaped_.facts(inputs.back()).values;
  if (!last) return false;
  if (op == "StridedSlice") {
    return std::all_of(last->begin(), last->end(), [](int64_t stride) { return stride == 1; });
  }
  std::erase_if(*last, [&](int64_t axis) {
    return axis >= 0 && axis < from.rank() && from[static_cast<int>(axis)] == 1;
  });
  return std::is_sorted(last->begin(), last->end());
}

std::optional<int> BufferRules::viewed_input(Port output) const {
  const auto inputs = shaped_.graph().data_inputs(output.node);
  const auto count = static_cast<int>(inputs.size());
  if (count == 0) return std::nullopt;
  if (shaped_.typed.type(output).is_ref) return 0;
  switch (kinds_[shaped_.graph().op_id(output.node)]) {
    case Kind::views_first:
      return 0;
    case Kind::views_variable:
      if (!copied_on_read_.contains(shaped_.facts(inputs[0]).handle_of)) return 0;
      break;
    case Kind::views_each:
      if (output.slot < count) return output.slot;
      break;
    case Kind::views_live:
      for (int i = 0; i < count && output.slot == 0; ++i) {
        if (!shaped_.facts(inputs[i]).is_dead) return i;
      }
      break;
    case Kind::views_if_unchanged:
      if (changes_nothing(output.node)) return 0;
      break;
    case Kind::views_rows: {
      // Pieces along the first axis are views if each starts at an aligned address.
      constexpr int64_t kAlignment = 64;
      const bool is_split = count == 2;
      const bool along_rows = is_split ? shaped_.facts(inputs[0]).values == Values{0}
                                       : shaped_.typed.attr(output.node, "axis").integer() == 0;
      if (along_rows && shaped_.bytes(output).value_or(1) % kAlignment == 0) return count - 1;
      break;
    }
    default:
      break;
  }
  return std::nullopt;
}

bool BufferRules::may_overwrite(Port output, int input) const {
  const Kind kind = kinds_[shaped_.graph().op_id(output.node)];
  const bool allowed = kind == Kind::overwrites_any ||
                       (input == 0 && kind == Kind::overwrites_first && output.slot == 0) ||
                       (input == 0 && kind == Kind::overwrites_logits && output.slot == 1);
  const Port source = shaped_.graph().data_inputs(output.node)[input];
  return allowed && shaped_.typed.type(source).dtype == shaped_.typed.type(output).dtype &&
         shaped_.bytes(output) && shaped_.bytes(source) == shaped_.bytes(output);
}

}  // namespace graphplace
