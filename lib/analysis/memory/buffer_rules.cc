#include "analysis/memory/buffer_rules.h"

#include <algorithm>
#include <bit>

#include "analysis/memory/tensor_sizes.h"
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
      {Kind::resides, "Const HostConst Placeholder PlaceholderV2"},
      {Kind::updates, "AssignAddVariableOp AssignSubVariableOp ResourceStridedSliceAssign"},
      {Kind::assigns, "Assign AssignVariableOp"},
      {Kind::views_if_unchanged,
       "All Any BroadcastTo Cast Max Mean Min MirrorPad Pack Pad PadV2 Prod Sum Tile Transpose"},
      {Kind::views_rows, "Slice Split SplitV StridedSlice Unpack"},
      {Kind::overwrites_any,
       "Abs Acos Acosh Add AddN AddV2 Asin Asinh Atan Atan2 Atanh BesselI0e BesselI1e BitwiseAnd "
       "BitwiseOr BitwiseXor Ceil Conj Cos Cosh Digamma Div DivNoNan Elu EluGrad Erf Erfc Erfinv "
       "Exp Expm1 FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient Floor FloorDiv FloorMod "
       "Igamma Igammac Inv InvGrad Invert LeakyRelu LeakyReluGrad LeftShift Lgamma Log Log1p "
       "LogicalAnd LogicalNot LogicalOr Maximum Minimum Mod Mul MulNoNan Ndtri Neg OnesLike "
       "Polygamma Pow RealDiv Reciprocal ReciprocalGrad Relu Relu6 Relu6Grad ReluGrad RightShift "
       "Rint Round Rsqrt RsqrtGrad Select SelectV2 Selu SeluGrad Sigmoid SigmoidGrad Sign Sin Sinh "
       "Snapshot Softplus SoftplusGrad Softsign SoftsignGrad Sqrt SqrtGrad Square "
       "SquaredDifference Sub Tan Tanh TanhGrad TruncateDiv TruncateMod Xdivy Xlog1py Xlogy "
       "ZerosLike Zeta"},
      {Kind::overwrites_first,
       "AdjustHue BiasAdd BiasAddV1 Cholesky ClipByValue LogSoftmax MatrixBandPart MatrixInverse "
       "MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 MaxPoolGrad MaxPoolGradV2 Softmax"},
      {Kind::overwrites_logits,
       "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits"},
  };
  for (const auto& [kind, ops] : kKinds) {
    if (is_one_of(op, ops)) return kind;
  }
  const bool updates =
      op.starts_with("ResourceScatter") || (op.starts_with("Resource") && is_optimizer_op(op));
  return updates ? Kind::updates : Kind::allocates;
}

BufferRules::BufferRules(const ShapedGraph& shaped, const Step& step) : shaped_(shaped) {
  const Graph& graph = shaped.graph();
  for (const std::string_view op : graph.ops().names()) kinds_.push_back(classify(op));
  for (const NodeId node : step.nodes) {
    const std::string_view op = graph.op(node);
    const bool is_sparse = op == "ResourceGather" || op.starts_with("ResourceScatter") ||
                           op.starts_with("ResourceSparseApply");
    if (!is_sparse) continue;
    for (const Port& input : graph.data_inputs(node)) {
      if (const NodeId variable = shaped.facts(input).handle_of; variable != kNoNode) {
        copied_on_read_.insert(variable);
      }
    }
  }
}

bool BufferRules::is_resident(NodeId node) const {
  return kinds_[shaped_.graph().op_id(node)] == Kind::resides || makes_handle(shaped_.typed, node);
}

NodeId BufferRules::shared_variable(NodeId node) const {
  const auto inputs = shaped_.graph().data_inputs(node);
  if (kinds_[shaped_.graph().op_id(node)] != Kind::views_variable || inputs.empty()) return kNoNode;
  const NodeId variable = shaped_.facts(inputs[0]).handle_of;
  return is_copied_on_read(variable) ? kNoNode : variable;
}

Update BufferRules::update(NodeId node) const {
  const Kind kind = kinds_[shaped_.graph().op_id(node)];
  return kind == Kind::updates   ? Update::in_place
         : kind == Kind::assigns ? Update::replaces
                                 : Update::none;
}

bool BufferRules::changes_nothing(NodeId node) const {
  const auto inputs = shaped_.graph().data_inputs(node);
  if (shaped_.typed.type(inputs[0]).dtype != shaped_.typed.type({node, 0}).dtype) return false;
  const std::string_view op = shaped_.graph().op(node);
  if (op == "Cast") return true;
  const Shape &from = shaped_.shape(inputs[0]), &to = shaped_.shape({node, 0});
  if (!from.elements() || from.elements() != to.elements()) return false;
  if (op != "Transpose") return true;
  std::optional<Values> order = shaped_.facts(inputs.back()).values;
  if (!order) return false;
  std::erase_if(*order, [&](int64_t axis) {
    return axis >= 0 && axis < from.rank() && from[static_cast<int>(axis)] == 1;
  });
  return std::is_sorted(order->begin(), order->end());
}

// A piece is a view if it is everything, or a run of whole rows that start at aligned addresses.
bool BufferRules::takes_aligned_rows(Port piece, Port whole) const {
  const TypedGraph& typed = shaped_.typed;
  const std::string_view op = shaped_.graph().op(piece.node);
  const auto inputs = shaped_.graph().data_inputs(piece.node);
  const Shape &from = shaped_.shape(whole), &to = shaped_.shape(piece);
  if (from.rank() == 0 || !from.elements() || !to.elements()) return false;
  const auto values = [&](size_t input) {
    return input < inputs.size()
               ? shaped_.facts(inputs[input]).values.value_or(Values{kUnknownValue})
               : Values();
  };
  const Values strides = op == "StridedSlice" ? values(3) : Values();
  if (std::any_of(strides.begin(), strides.end(), [](int64_t stride) { return stride != 1; }))
    return false;
  if (from.elements() == to.elements()) return true;

  bool takes_rows = to.rank() == from.rank() && to.slice(1) == from.slice(1);
  if (op == "Unpack")
    takes_rows = typed.attr(piece.node, "axis").integer().value_or(0) % from.rank() == 0;
  if (op == "StridedSlice") {
    // Axes of 1 may come and go, so the sizes alone do not tell which axis was cut.
    const auto mask = [&](std::string_view name) {
      return typed.attr(piece.node, name).integer().value_or(0);
    };
    const int added = std::countr_one(static_cast<uint64_t>(mask("new_axis_mask")));
    const bool drops_first = added < 62 && (mask("shrink_axis_mask") >> added & 1) != 0;
    takes_rows = to.slice(added + (drops_first ? 0 : 1)).elements() == from.slice(1).elements();
  }
  constexpr int64_t kAlignment = 64;
  const DType dtype = typed.type(whole).dtype;
  const auto row =
      from.rank() == 1 && op != "Unpack" ? to.bytes(dtype) : from.slice(1).bytes(dtype);
  const Values start = from.rank() == 1 && op.ends_with("Slice") ? values(1) : Values{0};
  return takes_rows && row.value_or(1) % kAlignment == 0 && start.size() == 1 &&
         checked_product(start[0], element_bytes(dtype)).value_or(1) % kAlignment == 0;
}

std::optional<int> BufferRules::viewed_input(Port output) const {
  const auto inputs = shaped_.graph().data_inputs(output.node);
  const auto count = static_cast<int>(inputs.size());
  if (count == 0) return std::nullopt;
  if (shaped_.typed.type(output).is_ref) return 0;
  switch (kinds_[shaped_.graph().op_id(output.node)]) {
    case Kind::views_first:
      // With the rows of --batch, a placeholder is fed, and leaves its default aside.
      if (!shaped_.shapes.batched.contains(output) ||
          shaped_.shape(output) == shaped_.shape(inputs[0]))
        return 0;
      break;
    case Kind::views_each:
      if (output.slot < count) return output.slot;
      break;
    case Kind::views_if_unchanged:
      if (changes_nothing(output.node)) return 0;
      break;
    case Kind::views_rows: {
      const int whole = shaped_.graph().op(output.node) == "Split" ? count - 1 : 0;
      if (takes_aligned_rows(output, inputs[whole])) return whole;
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
  return allowed && shaped_.typed.type(source).dtype == shaped_.typed.type(output).dtype;
}

}  // namespace graphplace
