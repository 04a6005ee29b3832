#include "tensorflow/deploy/clones/mixing.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/shapes/context.h"
#include "base/text.h"
#include "tensorflow/deploy/batches/size_operands.h"
#include "tensorflow/ops/ops.h"
#include "tensorflow/ops/strided_slice.h"

namespace graphplace::tf::deploy {
namespace {

using Kind = CloneLayout::Kind;

// These look at a row's neighbours, or at its place.
constexpr std::string_view kAlwaysMixing =
    "RandomShuffle Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2 ListDiff InvertPermutation "
    "SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd LinSpace Reverse SpaceToBatch "
    "StatelessShuffle CropAndResize";

constexpr std::string_view kArithmetic =
    "Add AddV2 Sub Mul Div FloorDiv FloorMod Minimum Maximum Less LessEqual Greater GreaterEqual "
    "Equal NotEqual";

class Operands {
 public:
  Operands(const ShapedGraph& shaped, NodeId node, const std::vector<CloneLayout>& spreads)
      : shaped_(shaped), ports_(shaped.graph().data_inputs(node)), spreads_(spreads) {}

  bool has_rows(size_t input) const {
    return input < spreads_.size() && spreads_[input].kind == Kind::rows;
  }
  bool is_size(size_t input) const {
    return input < spreads_.size() && spreads_[input].kind == Kind::size;
  }
  size_t count() const { return spreads_.size(); }
  int axis(size_t input) const { return spreads_[input].axis; }
  const CloneLayout& spread(size_t input) const { return spreads_[input]; }
  Dim rows(size_t input) const { return shaped_.shape(ports_[input]).size_along(axis(input)); }
  int rank(size_t input) const { return shaped_.shape(ports_[input]).rank(); }
  bool is_among_last(size_t input, int count) const {
    return has_rows(input) && axis(input) >= rank(input) - count;
  }
  std::optional<Values> values(size_t input) const {
    return input < ports_.size() ? shaped_.facts(ports_[input]).values : std::nullopt;
  }

  // Whether the input `axes` may name the batch's axis of the input `data`.
  bool is_along_batch(size_t data, size_t axes) const {
    if (!has_rows(data) || axes >= ports_.size()) return false;
    const auto known = values(axes);
    return !known || std::any_of(known->begin(), known->end(), [&](int64_t each) {
      return each == kUnknownValue || each == axis(data) || each == axis(data) - rank(data);
    });
  }

 private:
  const ShapedGraph& shaped_;
  std::span<const Port> ports_;
  const std::vector<CloneLayout>& spreads_;
};

// What a slice would take of the batch's axis, if that had `rows`.
ops::Span batch_span(const ShapedGraph& shaped, NodeId node, const Operands& operands, Dim rows) {
  Shape shape = shaped.input_shape(node, 0);
  const int axis = operands.axis(0);
  const auto value = [&](int input, int entry) {
    const auto values = operands.values(input);
    return values && entry < std::ssize(*values) ? (*values)[entry] : kUnknownValue;
  };
  if (axis >= shape.rank()) return {};
  if (shaped.graph().op(node) == "Slice") {
    const int64_t start = value(1, axis), count = value(2, axis);
    if (start == kUnknownValue || count == kUnknownValue) return {};
    return {start, count == -1 ? rows - start : count};
  }
  shape[axis] = rows;
  try {
    const Dim entries = shapes::rows_of(shaped.input_shape(node, 3));
    const auto spans = ops::slice_by_strides(shaped.typed, node, shape, entries, value).spans;
    return axis < std::ssize(spans) ? spans[axis] : ops::Span();
  } catch (const shapes::Mismatch&) {
    return {};
  }
}

// A slice may take whole passes through the batch, as one that undoes a concatenation does.
bool slices_batch(const ShapedGraph& shaped, NodeId node, const Operands& operands) {
  // A constant bound that lies past the probe's batch still cuts a larger one.
  constexpr Dim kLargestBatch = 1 << 30;
  const bool has_constant_bounds = !operands.is_size(1) && !operands.is_size(2);
  const Dim rows = has_constant_bounds ? kLargestBatch : operands.rows(0);
  const ops::Span span = batch_span(shaped, node, operands, rows);
  if (span.stride != 1) return true;
  const CloneLayout& input = operands.spread(0);
  if (span.count == rows || rows == kUnknownDim || input.has_local_rows) return false;
  const Dim per_pass = input.passes > 0 ? rows / input.passes : 0;
  return has_constant_bounds || per_pass == 0 || span.count == kUnknownDim ||
         span.start % per_pass != 0 || span.count % per_pass != 0;
}

bool reaches_batch(Reach reach, std::string_view op, const Operands& operands) {
  for (size_t input = 0; input < operands.count(); ++input) {
    // A diagonal has one axis less than its matrix.
    const int fewer = input == 1 && op.starts_with("MatrixSetDiag") ? 1 : 0;
    if ((reach == Reach::last_axis && operands.is_among_last(input, 1)) ||
        (reach == Reach::last_two_axes && operands.is_among_last(input, 2 - fewer)) ||
        (reach == Reach::last_three_axes && operands.is_among_last(input, 3)) ||
        (reach == Reach::all_but_first_axis && operands.has_rows(input) &&
         operands.axis(input) != 0))
      return true;
  }
  return false;
}

bool works_along_batch(const ShapedGraph& shaped, NodeId node, const Operands& operands) {
  const std::string_view op = shaped.graph().op(node);
  if (is_one_of(op, "Cumsum Cumprod CumulativeLogsumexp ReverseV2"))
    return operands.is_along_batch(0, 1);
  if (is_one_of(op, "Roll SplitV")) return operands.is_along_batch(0, 2);
  if (op == "Split") return operands.is_along_batch(1, 0);
  if (op == "ReverseSequence")
    return operands.has_rows(0) && shaped.typed.attr(node, "seq_dim").integer() == operands.axis(0);
  if (op.find("Conv") != std::string_view::npos && operands.has_rows(1)) return true;  // A filter.
  if (op == "MaxPoolWithArgmax" && shaped.typed.attr(node, "include_batch_in_index").is_true())
    return true;
  if (reaches_batch(find_op(op).reach, op, operands)) return true;
  if (op.starts_with("CudnnRNN")) return operands.has_rows(0) && operands.axis(0) == 0;
  if (op.starts_with("BlockLSTM")) return operands.has_rows(1) && operands.axis(1) == 0;
  if (op == "StridedSlice" || (op == "Slice" && (operands.is_size(1) || operands.is_size(2))))
    return operands.has_rows(0) && slices_batch(shaped, node, operands);
  return is_one_of(op, kAlwaysMixing) ||
         (op.starts_with("Sparse") && op != "SparseSoftmaxCrossEntropyWithLogits" &&
          op != "SparseToDense");
}

// Of rows whose number depends on data, the shapes cannot show that some are added or dropped.
bool resizes_first_axis(const ShapedGraph& shaped, NodeId node, const Operands& operands) {
  const std::string_view op = shaped.graph().op(node);
  const auto starts_with = [&](size_t input, const Values& start) {
    const auto values = operands.values(input);
    return values && values->size() >= start.size() &&
           std::equal(start.begin(), start.end(), values->begin());
  };
  const auto covers = [&](const char* mask) {
    return (shaped.typed.attr(node, mask).integer().value_or(0) & 1) != 0;
  };
  if (op == "ConcatV2") {
    for (size_t input = 0; input + 1 < shaped.graph().data_inputs(node).size(); ++input) {
      if (!operands.has_rows(input)) return true;
    }
  }
  if (!operands.has_rows(0)) return false;
  if (op == "StridedSlice")
    return !covers("ellipsis_mask") && !(covers("begin_mask") && covers("end_mask"));
  if (op == "Slice") return !starts_with(1, {0}) || !starts_with(2, {-1});
  return is_one_of(op, "Pad PadV2 MirrorPad") && !starts_with(1, {0, 0});
}

bool picks_other_examples(const ShapedGraph& shaped, NodeId node, const Operands& operands,
                          const std::vector<CloneLayout>& inputs) {
  const std::string_view op = shaped.graph().op(node);
  if (!is_lookup_op(op) || inputs.size() < 2) return false;
  const bool is_batched = shaped.typed.attr(node, "batch_dims").integer().value_or(0) > 0;
  const bool picks_rows = op == "GatherV2" ? operands.is_along_batch(0, 2)
                                           : operands.has_rows(0) && operands.axis(0) == 0;
  return !is_batched && picks_rows != inputs[1].is_positions;
}

// Its indices then say which example's row each value goes to.
bool scatters_among_examples(std::string_view op, const Operands& operands,
                             const CloneLayout& result) {
  return result.axis == 0 && !operands.spread(0).is_positions &&
         is_one_of(op, "DynamicStitch ParallelDynamicStitch ScatterNd SparseToDense");
}

// Whether it turns each example's place into another's, as (range(n) + 1) % n does.
bool shifts_positions(const ShapedGraph& shaped, NodeId node, const Operands& operands) {
  const Graph& graph = shaped.graph();
  const std::string_view op = graph.op(node);
  if (op == "Range") return operands.values(0) != Values{0};
  const auto inputs = graph.data_inputs(node);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!operands.spread(i).is_positions) continue;
    if (is_one_of(op, "BitwiseAnd BitwiseXor Div FloorDiv FloorMod Maximum Minimum Mod Neg"))
      return true;
    if (!is_one_of(op, "Add AddV2 Sub")) continue;
    // With a stride, as in range(n) * classes + labels, an offset stays within the example.
    NodeId source = inputs[i].node;
    while (is_one_of(graph.op(source), "Cast ExpandDims Identity Reshape Squeeze"))
      source = graph.data_inputs(source)[0].node;
    if ((op == "Sub" && i == 1) ||
        (graph.op(source) == "Range" &&
         shaped.facts(graph.data_inputs(source).back()).values == Values{1}))
      return true;
  }
  return false;
}

}  // namespace

std::string why_range_is_shared(const ShapedGraph& shaped, NodeId node, const CloneLayout& result) {
  if (!shaped.graph().op(node).starts_with("QuantizeAndDequantize") ||
      shaped.graph().op(node).ends_with("Grad") ||
      shaped.typed.attr(node, "range_given").is_true() ||
      shaped.typed.attr(node, "axis").integer() == result.axis)
    return {};
  return "finds the range to quantize by in the whole batch";
}

std::string why_size_is_foreign(const ShapedGraph& shaped, NodeId node,
                                const std::vector<CloneLayout>& inputs, const CloneLayout& result) {
  const Operands operands(shaped, node, inputs);
  const std::string_view op = shaped.graph().op(node);
  const int rank = shaped.output_shape(node).rank();
  if (const auto sizes = size_operand_of(op); sizes && *sizes < std::ssize(inputs)) {
    const auto values = operands.values(*sizes);
    if (inputs[*sizes].kind != Kind::shared || !values || result.axis >= std::ssize(*values) ||
        (*values)[result.axis] != kUnknownValue)
      return {};
    return std::string(kForeignSize);
  }
  if (is_lookup_op(op) || op.find("MatMul") != std::string_view::npos || op == "Einsum" ||
      op.find("Conv") != std::string_view::npos || is_container_op(op))
    return {};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape shape = shaped.input_shape(node, static_cast<int>(i));
    const int axis = result.axis + shape.rank() - rank;
    if (inputs[i].kind == Kind::shared && axis >= 0 && axis < shape.rank() &&
        shape[axis] == kUnknownDim) {
      return fmt::format("pairs the batch with '{}', whose size does not follow from the input",
                         shaped.graph().name(shaped.graph().data_inputs(node)[i].node));
    }
  }
  return {};
}

std::string why_rows_mix(const ShapedGraph& shaped, NodeId node,
                         const std::vector<CloneLayout>& inputs, const CloneLayout& spread) {
  const Operands operands(shaped, node, inputs);
  if (works_along_batch(shaped, node, operands))
    return "works along the batch, so each result depends on other examples";
  const Shape result_shape = shaped.output_shape(node);
  const bool has_local_rows =
      std::ranges::any_of(inputs, [](const CloneLayout& input) { return input.has_local_rows; });
  const bool is_along_first_axis =
      std::ranges::none_of(inputs, [](const CloneLayout& input) { return input.axis != 0; });
  if (result_shape.rank() > 0 && result_shape[0] == kUnknownDim && !has_local_rows &&
      is_along_first_axis && resizes_first_axis(shaped, node, operands)) {
    return "adds rows to the batch, or drops some";
  }
  if (picks_other_examples(shaped, node, operands, inputs))
    return "picks rows by their place in the whole batch";
  const std::string_view op = shaped.graph().op(node);
  if (scatters_among_examples(op, operands, spread))
    return "writes to rows by their place in the whole batch";
  if (shifts_positions(shaped, node, operands))
    return "computes with the examples' places in the batch";
  const bool reads_positions =
      std::ranges::any_of(inputs, [](const CloneLayout& input) { return input.is_positions; });
  const DType result = shaped.typed.type({node}).dtype;
  if (reads_positions && result != DType::int32 && result != DType::int64 && !is_lookup_op(op) &&
      !op.ends_with("DynamicStitch") && !is_one_of(op, "ScatterNd SparseToDense")) {
    return "computes with the examples' places in the batch";
  }
  const bool reads_size = std::ranges::any_of(
      inputs, [](const CloneLayout& input) { return input.kind == Kind::size; });
  if (reads_size && !reads_positions && is_one_of(op, kArithmetic))
    return "computes with the size of the batch";
  return find_op(op).reach == Reach::unknown ? "is not known to treat each example alone" : "";
}

}  // namespace graphplace::tf::deploy
