#include "analysis/cost/node_cost.h"

#include <algorithm>

#include "analysis/cost/contraction.h"
#include "analysis/memory/tensor_sizes.h"
#include "base/quantities.h"
#include "base/text.h"

namespace graphplace {
namespace {

constexpr std::string_view kProductOps =
    "MatMul SparseMatMul UniformQuantizedDot UniformQuantizedDotHybrid";
constexpr std::string_view kBatchedProductOps = "BatchMatMul";
constexpr std::string_view kConvolutionOps =
    "Conv Conv2D Conv2DBackpropInput Conv2DBackpropFilter Conv3D Conv3DBackpropInput "
    "Conv3DBackpropFilter DepthwiseConv2d DepthwiseConv2dNative DepthwiseConv2dNativeBackpropInput "
    "DepthwiseConv2dNativeBackpropFilter PadConv2D ResizeAndPadConv2D";
// Their arithmetic follows from attributes that we do not read.
constexpr std::string_view kUnreadProductOps =
    "UniformQuantizedConvolution UniformQuantizedConvolutionHybrid XlaConv XlaDot XlaEinsum";
// Containers take and give references to single tensors, and copy nothing.
constexpr std::string_view kFreeOps =
    "Const ControlTrigger HostConst NoOp Placeholder PlaceholderV2 Rank RefSwitch Shape ShapeN "
    "Size StackPop StackPopV2 StackPush StackPushV2 Stack StackV2 TensorArrayGradV3 "
    "TensorArrayReadV3 "
    "TensorArraySizeV3 TensorArrayV3 TensorArrayWriteV3 TensorListGetItem TensorListPopBack "
    "TensorListPushBack TensorListReserve TensorListSetItem";

// The op that does the arithmetic of a fused, quantized or renumbered one: "Conv3D" of
// "_FusedConv3D".
std::string_view plain_op(std::string_view op) {
  for (const std::string_view prefix :
       {"_", "Mkl", "Native", "Fused", "Quantized", "PadWithFused", "PadWith"}) {
    if (op.starts_with(prefix)) op.remove_prefix(prefix.size());
  }
  op = op.substr(0, std::min({op.find("With"), op.find("AndRe"), op.find("PerChannel")}));
  return op.ends_with("V2") || op.ends_with("V3") ? op.substr(0, op.size() - 2) : op;
}

// Each row of the input meets each weight, once for each pass.
struct Recurrence {
  std::string_view ops;
  size_t input, first_weights, last_weights;
  int64_t passes;
};
constexpr Recurrence kRecurrences[] = {
    {"LSTMBlockCell CudnnRNN CudnnRNNV2 CudnnRNNV3", 0, 3, 3, 1},
    {"CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3", 0, 3, 3, 2},
    {"BlockLSTM BlockLSTMV2", 1, 4, 4, 1},
    {"BlockLSTMGrad BlockLSTMGradV2", 1, 4, 4, 2},
    {"GRUBlockCell GRUBlockCellGrad", 0, 2, 3, 1},
};

const Recurrence* recurrence_of(std::string_view op) {
  if (op.find("LSTM") == op.npos && op.find("RNN") == op.npos && op.find("GRU") == op.npos)
    return nullptr;
  const auto* found = std::find_if(std::begin(kRecurrences), std::end(kRecurrences),
                                   [&](const Recurrence& each) { return is_one_of(op, each.ops); });
  return found == std::end(kRecurrences) ? nullptr : found;
}

std::optional<int64_t> recurrent_multiply_adds(const ShapedGraph& shaped, NodeId node,
                                               const Recurrence& layer) {
  int64_t weights = 0;
  for (size_t input = layer.first_weights; input <= layer.last_weights; ++input) {
    const auto elements = shaped.input_shape(node, input).elements();
    if (!elements) return std::nullopt;
    weights = saturating_sum(weights, *elements);
  }
  const Shape input = shaped.input_shape(node, layer.input);
  return checked_product(input.slice(0, input.rank() - 1).elements(),
                         checked_product(weights, layer.passes));
}

}  // namespace

bool multiplies(const Graph& graph, NodeId node) {
  const std::string_view op = plain_op(graph.op(node));
  return is_one_of(op, kProductOps) || is_one_of(op, kBatchedProductOps) ||
         is_one_of(op, kConvolutionOps) || is_one_of(op, kUnreadProductOps) ||
         recurrence_of(graph.op(node)) != nullptr ||
         (op == "Einsum" && graph.data_inputs(node).size() == 2);
}

bool has_unknown_cost(const ShapedGraph& shaped, NodeId node) {
  const TypedGraph& typed = shaped.typed;
  return hides_its_work(typed, node) ||
         (typed.is_assumed(node) && shaped.shapes.without_rule.contains(node)) ||
         is_python_callback_op(typed.graph().op(node));
}

Shape filter_of(const ShapedGraph& shaped, NodeId convolution) {
  const std::string_view op = shaped.graph().op(convolution);
  if (op.find("Filter") != std::string_view::npos) return shaped.output_shape(convolution);
  return shaped.input_shape(convolution, op == "FusedResizeAndPadConv2D" ? 3
                                         : op == "FusedPadConv2D"        ? 2
                                                                         : 1);
}

Shapes at_bounds(Shapes shapes) {
  for (const auto& [tensor, bound] : shapes.bounds) shapes.tensors[tensor].shape = bound;
  return shapes;
}

double Cost::weight() const {
  constexpr double kFlopsPerByte = 10;
  return std::max(static_cast<double>(bytes),
                  static_cast<double>(flops.value_or(0)) / kFlopsPerByte);
}

bool CostModel::is_free(NodeId node) const {
  const TypedGraph& typed = shaped_.typed;
  const std::string_view op = shaped_.graph().op(node);
  if (has_unknown_cost(shaped_, node)) return false;
  if (makes_handle(typed, node) || shaped_.graph().is_merge(node) || is_one_of(op, kFreeOps)) {
    return true;
  }
  if (const auto inputs = shaped_.graph().data_inputs(node); op == "AssignVariableOp") {
    return !inputs.empty() && !buffers_.is_copied_on_read(shaped_.facts(inputs[0]).handle_of);
  }
  for (int32_t slot = 0; slot < typed.output_count(node); ++slot) {
    const Port output{node, slot};
    const bool is_view = !typed.type(output).is_ref && (buffers_.viewed_input(output) ||
                                                        buffers_.shared_variable(node) != kNoNode);
    const bool is_folded = shaped_.facts(output).values && !is_real(typed.type(output).dtype);
    if (!is_view && !is_folded) return false;
  }
  return typed.output_count(node) > 0;
}

std::optional<Cost> CostModel::cost(NodeId node) const {
  const auto bytes = traffic(node);
  if (!bytes || has_unknown_cost(shaped_, node)) return std::nullopt;
  if (!multiplies(shaped_.graph(), node)) return Cost{*bytes};
  const auto flops = checked_product(multiply_adds(node), 2);
  return flops ? std::optional(Cost{*bytes, flops}) : std::nullopt;
}

// Inputs plus outputs, but for ops that touch only part of one or update it in place.
std::optional<int64_t> CostModel::traffic(NodeId node) const {
  const TypedGraph& typed = shaped_.typed;
  const std::string_view op = shaped_.graph().op(node);
  const bool picks =
      is_one_of(op, "Gather GatherV2 GatherNd ReadVariableOp ResourceGather Slice StridedSlice");
  const bool restacks = is_one_of(
      op, "TensorArrayGatherV3 TensorArrayScatterV3 TensorListFromTensor TensorListStack");
  const bool scatters = op.find("SparseApply") != std::string_view::npos ||
                        (op.find("Scatter") != std::string_view::npos && !restacks);
  const bool assigns =
      is_one_of(op, "Assign AssignVariableOp") || (scatters && op.ends_with("Update"));
  const auto is_state = [&](int32_t index) {
    const TensorType type = typed.input_type(node, index);
    return type.is_ref || type.dtype == DType::resource;
  };
  const auto inputs = shaped_.graph().data_inputs(node);
  const auto count = static_cast<int32_t>(inputs.size());
  // How often a value is moved. A scatter reads and writes as much of each variable.
  int64_t moves = restacks ? 2 : 1;
  for (int32_t index = 0; index < count && scatters; ++index) {
    if (is_state(index)) moves += assigns ? 1 : 2;
  }
  std::optional<int64_t> total = 0;
  const auto add = [&](std::optional<int64_t> bytes, int64_t times) {
    bytes = checked_product(bytes, times);
    total = total && bytes ? std::optional(saturating_sum(*total, *bytes)) : std::nullopt;
  };

  for (int32_t index = 0; index < count; ++index) {
    const Port input = inputs[index];
    const DType dtype = typed.input_type(node, index).dtype;
    const NodeId owner = shaped_.facts(input).handle_of;
    const bool is_unread = index == 0 ? picks || is_one_of(op, "OnesLike ZerosLike")
                                      : index == 1 && op == "MaxPoolGrad";
    if (is_unread || (restacks && dtype == DType::variant)) continue;
    if (index == 0 && op.starts_with("SparseSegment") && !op.ends_with("Grad")) {
      add(checked_product(shaped_.shape(input).slice(1).bytes(dtype),
                          shaped_.input_shape(node, 1).elements()),
          1);
    } else if (!is_state(index)) {
      add(shaped_.bytes(input), is_integer(dtype) ? 1 : moves);
    } else if (!scatters && owner != kNoNode && is_variable_op(shaped_.graph().op(owner))) {
      add(shaped_.variable_bytes(owner), assigns ? 1 : 2);
    }
  }
  for (int32_t slot = 0; slot < typed.output_count(node); ++slot) {
    const TensorType type = typed.type({node, slot});
    if (type.is_ref || (restacks && type.dtype == DType::variant)) continue;
    add(shaped_.bytes({node, slot}), picks || restacks ? 2 : 1);
  }
  return total;
}

std::optional<int64_t> CostModel::multiply_adds(NodeId node) const {
  const std::string_view op = plain_op(shaped_.graph().op(node));
  if (is_one_of(op, kUnreadProductOps)) return std::nullopt;
  const Shape result = shaped_.output_shape(node);
  if (op == "Einsum") {
    const std::optional<Contraction> product = contraction_of(shaped_, node);
    return product ? checked_product(result.elements(), product->k) : std::nullopt;
  }
  if (const Recurrence* layer = recurrence_of(shaped_.graph().op(node)))
    return recurrent_multiply_adds(shaped_, node, *layer);
  if (const bool is_batched = is_one_of(op, kBatchedProductOps);
      is_batched || is_one_of(op, kProductOps)) {
    const Shape a = shaped_.input_shape(node, 0);
    const bool transposed =
        shaped_.typed.attr(node, is_batched ? "adj_x" : "transpose_a").is_true();
    const int inner = a.rank() - (transposed ? 2 : 1);
    return checked_product(result.elements(), a.slice(inner, inner + 1).elements());
  }
  // All three passes of a convolution cost what the forward one does.
  const bool is_gradient = op.find("Backprop") != std::string_view::npos;
  const Shape forward = is_gradient ? shaped_.input_shape(node, 2) : result;
  const Shape filter = filter_of(shaped_, node);
  const int unused_axes = op.find("Depthwise") != std::string_view::npos ? 2 : 1;
  return checked_product(forward.elements(),
                         filter.slice(0, filter.rank() - unused_axes).elements());
}

}  // namespace graphplace
