#include "deploy/mixing.h"

#include <algorithm>

#include "base/text.h"

namespace graphplace::deploy {
namespace {

using Kind = Spread::Kind;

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
  Operands(const ShapedGraph& shaped, NodeId node, const std::vector<Spread>& spreads)
      : shaped_(shaped), ports_(shaped.graph().data_inputs(node)), spreads_(spreads) {}

  bool has_rows(size_t input) const {
    return input < spreads_.size() && spreads_[input].kind == Kind::rows;
  }
  int axis(size_t input) const { return spreads_[input].axis; }
  int rank(size_t input) const { return shaped_.shape(ports_[input]).rank(); }
  bool is_among_last(size_t input, int count) const {
    return has_rows(input) && axis(input) >= rank(input) - count;
  }
  const std::optional<Values>& values(size_t input) const {
    return shaped_.facts(ports_[input]).values;
  }

  // Whether the input `axes` may name the batch's axis of the input `data`.
  bool is_along_batch(size_t data, size_t axes) const {
    if (!has_rows(data) || axes >= ports_.size()) return false;
    const auto& known = values(axes);
    return !known || std::any_of(known->begin(), known->end(), [&](int64_t each) {
      return each == kUnknownValue || each == axis(data) || each == axis(data) - rank(data);
    });
  }

 private:
  const ShapedGraph& shaped_;
  std::span<const Port> ports_;
  const std::vector<Spread>& spreads_;
};

bool works_along_batch(const ShapedGraph& shaped, NodeId node, const Operands& operands) {
  const std::string_view op = shaped.graph().op(node);
  if (is_one_of(op, "Cumsum Cumprod CumulativeLogsumexp ReverseV2"))
    return operands.is_along_batch(0, 1);
  if (is_one_of(op, "Roll SplitV")) return operands.is_along_batch(0, 2);
  if (op == "Split") return operands.is_along_batch(1, 0);
  if (is_one_of(op, "Softmax LogSoftmax TopKV2 LRN") || op.ends_with("FFT"))
    return operands.is_among_last(0, 1);
  if (op.starts_with("Matrix") || op.ends_with("FFT2D") || is_one_of(op, "Cholesky Svd Qr"))
    return operands.is_among_last(0, 2);
  if (op == "ReverseSequence")
    return operands.has_rows(0) && shaped.typed.attr(node, "seq_dim").integer() == operands.axis(0);
  if (op.starts_with("Conv") || op.find("Pool") != std::string_view::npos ||
      op.starts_with("Depthwise") || op.ends_with("CrossEntropyWithLogits")) {
    return operands.has_rows(0) && operands.axis(0) != 0;
  }
  if (op.starts_with("CudnnRNN")) return operands.has_rows(0) && operands.axis(0) == 0;
  if (op.starts_with("BlockLSTM")) return operands.has_rows(1) && operands.axis(1) == 0;
  if (op == "StridedSlice" && operands.has_rows(0)) {
    const auto& strides = operands.values(3);
    const auto axis = static_cast<size_t>(operands.axis(0));
    return !strides || (axis < strides->size() && (*strides)[axis] != 1);
  }
  return is_one_of(op, kAlwaysMixing) ||
         (op.starts_with("Sparse") && op != "SparseSoftmaxCrossEntropyWithLogits" &&
          op != "SparseToDense");
}

bool picks_other_examples(const ShapedGraph& shaped, NodeId node, const Operands& operands,
                          const std::vector<Spread>& inputs) {
  const std::string_view op = shaped.graph().op(node);
  if (!is_lookup_op(op) || inputs.size() < 2) return false;
  const bool is_batched = shaped.typed.attr(node, "batch_dims").integer().value_or(0) > 0;
  const bool picks_rows = op == "GatherV2" ? operands.is_along_batch(0, 2)
                                           : operands.has_rows(0) && operands.axis(0) == 0;
  return !is_batched && picks_rows != inputs[1].is_positions;
}

}  // namespace

std::string why_rows_mix(const ShapedGraph& shaped, NodeId node,
                         const std::vector<Spread>& inputs) {
  const Operands operands(shaped, node, inputs);
  if (works_along_batch(shaped, node, operands))
    return "works along the batch, so each result depends on other examples";
  if (picks_other_examples(shaped, node, operands, inputs))
    return "picks rows by their place in the whole batch";
  const std::string_view op = shaped.graph().op(node);
  const bool reads_positions = std::any_of(inputs.begin(), inputs.end(),
                                           [](const Spread& input) { return input.is_positions; });
  const DType result = shaped.typed.type({node}).dtype;
  if (reads_positions && result != DType::int32 && result != DType::int64 && !is_lookup_op(op) &&
      !op.ends_with("DynamicStitch") && !is_one_of(op, "ScatterNd SparseToDense")) {
    return "computes with the examples' places in the batch";
  }
  const bool reads_size = std::any_of(inputs.begin(), inputs.end(),
                                      [](const Spread& input) { return input.kind == Kind::size; });
  if (reads_size && !reads_positions && is_one_of(op, kArithmetic))
    return "computes with the size of the batch";
  return {};
}

}  // namespace graphplace::deploy
