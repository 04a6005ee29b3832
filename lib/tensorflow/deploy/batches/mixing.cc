#include <fmt/core.h>

#include <algorithm>

#include "analysis/shapes/context.h"
#include "base/text.h"
#include "tensorflow/deploy/batches/size_operands.h"
#include "tensorflow/deploy/batches/tracing.h"
#include "tensorflow/ops/strided_slice.h"

namespace graphplace::tf::deploy {
namespace {

using Kind = CloneLayout::Kind;

// These look at a row's neighbours, or at its place.
constexpr std::string_view kAlwaysMixing =
    "RandomShuffle Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2 ListDiff InvertPermutation "
    "SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd LinSpace Reverse SpaceToBatch "
    "StatelessShuffle CropAndResize";

constexpr std::string_view kSifting =
    "ComputeAccidentalHits Where DynamicPartition DynamicStitch Merge";

constexpr std::string_view kArithmetic =
    "Add AddV2 Sub Mul Div FloorDiv FloorMod Minimum Maximum Less LessEqual Greater GreaterEqual "
    "Equal NotEqual";

// Whether the input `axes` may name the batch's axis of the input `data`.
bool is_along_batch(const Operands& inputs, size_t data, size_t axes) {
  if (!inputs.has_rows(data) || axes >= inputs.size()) return false;
  const int axis = inputs[data].axis, from_end = axis - inputs.shape(data).rank();
  const auto known = inputs.values(axes);
  return !known || std::ranges::any_of(*known, [&](int64_t each) {
    return each == kUnknownValue || each == axis || each == from_end;
  });
}

// What a slice would take of the batch's axis, if that had `rows`.
ops::Span batch_span(const Operands& inputs, Dim rows) {
  Shape shape = inputs.shape(0);
  const int axis = inputs[0].axis;
  const auto value = [&](int input, int entry) {
    const auto values = inputs.values(input);
    return values && entry < std::ssize(*values) ? (*values)[entry] : kUnknownValue;
  };
  if (axis >= shape.rank()) return {};
  if (inputs.op == "Slice") {
    const int64_t start = value(1, axis), count = value(2, axis);
    if (start == kUnknownValue || count == kUnknownValue) return {};
    return {start, count == -1 ? rows - start : count};
  }
  shape[axis] = rows;
  try {
    const Dim entries = shapes::rows_of(inputs.shape(3));
    const auto spans =
        ops::slice_by_strides(inputs.shaped.typed, inputs.node, shape, entries, value).spans;
    return axis < std::ssize(spans) ? spans[axis] : ops::Span();
  } catch (const shapes::Mismatch&) {
    return {};
  }
}

// A slice may take whole passes through the batch, as one that undoes a concatenation does.
bool slices_batch(const Operands& inputs) {
  // A constant bound that lies past the probe's batch still cuts a larger one.
  constexpr Dim kLargestBatch = 1 << 30;
  const bool has_constant_bounds = !inputs.is_size(1) && !inputs.is_size(2);
  const Dim rows = has_constant_bounds ? kLargestBatch : inputs.rows(0);
  const ops::Span span = batch_span(inputs, rows);
  if (span.stride != 1) return true;
  const CloneLayout& input = inputs[0];
  if (span.count == rows || rows == kUnknownDim || input.has_local_rows) return false;
  const Dim per_pass = input.passes > 0 ? rows / input.passes : 0;
  return has_constant_bounds || per_pass == 0 || span.count == kUnknownDim ||
         span.start % per_pass != 0 || span.count % per_pass != 0;
}

bool reaches_batch(const Operands& inputs) {
  const Reach reach = inputs.shaped.graph().record(inputs.node).reach;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs.has_rows(i)) continue;
    const int from_end = inputs.shape(i).rank() - inputs[i].axis;
    // A diagonal has one axis less than its matrix.
    const bool is_diagonal = i == 1 && inputs.op.starts_with("MatrixSetDiag");
    if ((reach == Reach::last_axis && from_end <= 1) ||
        (reach == Reach::last_two_axes && from_end <= (is_diagonal ? 1 : 2)) ||
        (reach == Reach::last_three_axes && from_end <= 3) ||
        (reach == Reach::all_but_first_axis && inputs[i].axis != 0))
      return true;
  }
  return false;
}

bool works_along_batch(const Operands& inputs) {
  const std::string_view op = inputs.op;
  if (is_one_of(op, "Cumsum Cumprod CumulativeLogsumexp ReverseV2"))
    return is_along_batch(inputs, 0, 1);
  if (is_one_of(op, "Roll SplitV")) return is_along_batch(inputs, 0, 2);
  if (op == "Split") return is_along_batch(inputs, 1, 0);
  if (op == "ReverseSequence")
    return inputs.has_rows(0) && inputs.attr("seq_dim").integer() == inputs[0].axis;
  if (op.find("Conv") != op.npos && inputs.has_rows(1)) return true;  // A filter.
  if (op == "MaxPoolWithArgmax" && inputs.attr("include_batch_in_index").is_true()) return true;
  if (reaches_batch(inputs)) return true;
  if (op.starts_with("CudnnRNN")) return inputs.has_rows(0) && inputs[0].axis == 0;
  if (op.starts_with("BlockLSTM")) return inputs.has_rows(1) && inputs[1].axis == 0;
  if (op == "StridedSlice" || (op == "Slice" && (inputs.is_size(1) || inputs.is_size(2))))
    return inputs.has_rows(0) && slices_batch(inputs);
  return is_one_of(op, kAlwaysMixing) ||
         (op.starts_with("Sparse") && op != "SparseSoftmaxCrossEntropyWithLogits" &&
          op != "SparseToDense");
}

// Of rows whose number depends on data, the shapes cannot show that some are added or dropped.
bool resizes_first_axis(const Operands& inputs) {
  const std::string_view op = inputs.op;
  const auto starts_with = [&](size_t input, const Values& start) {
    const auto values = inputs.values(input);
    return values && values->size() >= start.size() &&
           std::equal(start.begin(), start.end(), values->begin());
  };
  const auto covers = [&](const char* mask) {
    return (inputs.attr(mask).integer().value_or(0) & 1) != 0;
  };
  if (op == "ConcatV2" && !inputs.all_but_last_have_rows()) return true;
  if (!inputs.has_rows(0)) return false;
  if (op == "StridedSlice")
    return !covers("ellipsis_mask") && !(covers("begin_mask") && covers("end_mask"));
  if (op == "Slice") return !starts_with(1, {0}) || !starts_with(2, {-1});
  return is_one_of(op, "Pad PadV2 MirrorPad") && !starts_with(1, {0, 0});
}

bool picks_other_examples(const Operands& inputs) {
  const std::string_view op = inputs.op;
  if (!is_lookup_op(op) || inputs.size() < 2) return false;
  const bool is_batched = inputs.attr("batch_dims").integer().value_or(0) > 0;
  const bool picks_rows =
      op == "GatherV2" ? is_along_batch(inputs, 0, 2) : inputs.has_rows(0) && inputs[0].axis == 0;
  return !is_batched && picks_rows != inputs[1].is_positions;
}

// Whether it turns each example's place into another's, as (range(n) + 1) % n does.
bool shifts_positions(const Operands& inputs) {
  const Graph& graph = inputs.shaped.graph();
  const std::string_view op = inputs.op;
  if (op == "Range") return inputs.values(0) != Values{0};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].is_positions) continue;
    if (is_one_of(op, "BitwiseAnd BitwiseXor Div FloorDiv FloorMod Maximum Minimum Mod Neg"))
      return true;
    if (!is_one_of(op, "Add AddV2 Sub")) continue;
    // With a stride, as in range(n) * classes + labels, an offset stays within the example.
    NodeId source = inputs.ports[i].node;
    while (is_one_of(graph.op(source), "Cast ExpandDims Identity Reshape Squeeze"))
      source = graph.data_inputs(source)[0].node;
    if ((op == "Sub" && i == 1) ||
        (graph.op(source) == "Range" &&
         inputs.shaped.facts(graph.data_inputs(source).back()).values == Values{1}))
      return true;
  }
  return false;
}

}  // namespace

std::string why_range_is_shared(const Operands& inputs, const CloneLayout& result) {
  if (!inputs.op.starts_with("QuantizeAndDequantize") || inputs.op.ends_with("Grad") ||
      inputs.attr("range_given").is_true() || inputs.attr("axis").integer() == result.axis)
    return {};
  return "finds the range to quantize by in the whole batch";
}

std::string why_size_is_foreign(const Operands& inputs, const CloneLayout& result) {
  const std::string_view op = inputs.op;
  const int rank = inputs.shaped.output_shape(inputs.node).rank();
  if (const auto sizes = size_operand_of(op); sizes && *sizes < std::ssize(inputs)) {
    const auto values = inputs.values(*sizes);
    if (inputs[*sizes].kind != Kind::shared || !values || result.axis >= std::ssize(*values) ||
        (*values)[result.axis] != kUnknownValue)
      return {};
    return std::string(kForeignSize);
  }
  if (is_lookup_op(op) || op.find("MatMul") != op.npos || op == "Einsum" ||
      op.find("Conv") != op.npos || is_container_op(op))
    return {};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape shape = inputs.shape(i);
    const int axis = result.axis + shape.rank() - rank;
    if (inputs[i].kind == Kind::shared && axis >= 0 && axis < shape.rank() &&
        shape[axis] == kUnknownDim) {
      return fmt::format("pairs the batch with '{}', whose size does not follow from the input",
                         inputs.shaped.graph().name(inputs.ports[i].node));
    }
  }
  return {};
}

std::string why_rows_mix(const Operands& inputs, const CloneLayout& result) {
  const std::string_view op = inputs.op;
  if (works_along_batch(inputs))
    return "works along the batch, so each result depends on other examples";
  const Shape shape = inputs.shaped.output_shape(inputs.node);
  const bool is_along_first_axis = !inputs.any(&CloneLayout::axis);
  if (shape.rank() > 0 && shape[0] == kUnknownDim && !inputs.any(&CloneLayout::has_local_rows) &&
      is_along_first_axis && resizes_first_axis(inputs))
    return "adds rows to the batch, or drops some";
  if (picks_other_examples(inputs)) return "picks rows by their place in the whole batch";

  // Its indices say which row each value goes to.
  const bool scatters =
      is_one_of(op, "DynamicStitch ParallelDynamicStitch ScatterNd SparseToDense");
  if (scatters && result.axis == 0 && !inputs[0].is_positions)
    return "writes to rows by their place in the whole batch";
  const bool reads_positions = inputs.any(&CloneLayout::is_positions);
  const bool gives_indices = is_integer(inputs.shaped.typed.type({inputs.node}).dtype);
  if (shifts_positions(inputs) ||
      (reads_positions && !gives_indices && !is_lookup_op(op) && !scatters))
    return "computes with the examples' places in the batch";
  if (inputs.any(Kind::size) && !reads_positions && is_one_of(op, kArithmetic))
    return "computes with the size of the batch";
  return inputs.shaped.graph().record(inputs.node).reach == Reach::unknown
             ? "is not known to treat each example alone"
             : "";
}

std::string why_rows_cannot_split(const Probes& probes, const RowOrder& order, const Extent& size,
                                  const CloneLayout& result) {
  using Form = Extent::Form;
  const Operands& inputs = order.inputs;
  const auto is_sifted = [&](Port input) {
    return probes.extent(inputs.shaped.typed.tensor(input)).form == Form::sifted;
  };
  const bool sifts = is_one_of(inputs.op, kSifting) || is_container_op(inputs.op) ||
                     std::ranges::any_of(inputs.ports, is_sifted);
  if (size.form == Form::pairs) return "relates each example to every other";
  if (size.form == Form::unknown || (size.form == Form::sifted && !sifts))
    return "has a shape that does not show where the batch is";
  if (!size.is_proportional && !result.has_local_rows)
    return "adds rows to the batch, or drops some";
  if (!result.has_local_rows && !result.is_positions && order.pairs_two_orders())
    return std::string(kTwoOrders);
  if (is_stateless_random_op(inputs.op) && !probes.splits.contains({inputs.node}))
    return "would draw the same numbers in every clone";
  return why_rows_mix(inputs, result);
}

}  // namespace graphplace::tf::deploy
