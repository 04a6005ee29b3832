// Matmuls, reductions, norms, losses, recurrent layers and spectra.

#include "analysis/cost/node_cost.h"
#include "base/containers.h"
#include "base/quantities.h"
#include "base/text.h"
#include "onnx/ops/context.h"
#include "onnx/ops/einsum.h"
#include "onnx/ops/replay_rules.h"
#include "onnx/ops/scratch.h"

namespace graphplace::onnx::ops {
namespace {

using replay::NodeView;
using replay::Task;

template <int kSecond>
Shape matmul(const Context& op) {
  return matmul_of(
      as_multiplied(op.input(0), op.integer("transA") != 0, op.integer("transBatchA") != 0),
      as_multiplied(op.input(kSecond), op.integer("transB") != 0, op.integer("transBatchB") != 0));
}

template <int kSecond>
Shape gemm(const Context& op) {
  return matmul_of(as_multiplied(op.input_of_rank(0, 2), op.integer("transA") != 0),
                   as_multiplied(op.input_of_rank(kSecond, 2), op.integer("transB") != 0));
}

ValueType quantized_gemm_type(const Node& node, size_t) {
  return node.input(8) != nullptr ? node.input(8)->type : ValueType{Element::float32};
}

Shape packed_matmul(const Context& op) {
  return matmul_of(op.input(0), {op.count("K"), op.count("N")});
}

Shape determinant(const Context& op) { return without_last(op.input(0), 2); }

Shape reduce(const Context& op) {
  const Shape& shape = op.input(0);
  Folded axes = op.input(1).elements() == 0 ? Values() : op.list("axes", 1);
  const bool keeps = op.integer("keepdims", 1) != 0;
  if (!axes || !shape.has_rank()) {
    // No axis grows.
    const bool has_bound = keeps && shape.has_rank() && op.phase != Phase::loading;
    return has_bound
               ? Shape(transformed(shape.dims(),
                                   [&](Dim size) { return op.at_most(size == 0 ? 1 : size); }))
               : Shape();
  }
  if (axes->empty() && op.integer("noop_with_empty_axes") != 0) return shape;
  for (int axis = 0, all = axes->empty() ? shape.rank() : 0; axis < all; ++axis)
    axes->push_back(axis);
  return shapes::reduced_shape(shape, axes, keeps);
}

// Of all the elements of an integer tensor.
template <Scalar (*kCombine)(Scalar, Scalar)>
Folded fold_reduce(const Context& op, const Shape& shape) {
  const auto values = op.integers(0);
  if (!values || values->empty() || shape.elements() != 1) return std::nullopt;
  Scalar result = values->front();
  for (size_t i = 1; i < values->size(); ++i)
    result = shapes::apply<kCombine>(result, (*values)[i]);
  return Values{result};
}

Shape arg_extreme(const Context& op) {
  return op.input(0).has_rank() ? shapes::reduced_shape(op.input(0), Values{op.integer("axis")},
                                                        op.integer("keepdims") != 0)
                                : Shape();
}

Outputs batch_norm(const Context& op) {
  Outputs outputs(std::max(op.output_count(), 1), op.input(1));
  outputs[0] = op.input(0);
  return outputs;
}

Outputs layer_norm(const Context& op) {
  Shape statistics = op.input(0);
  for (int axis = statistics.has_rank() ? op.axis(statistics.rank(), -1) : 0;
       axis < statistics.rank(); ++axis)
    statistics[axis] = 1;
  return {op.input(0), statistics, statistics};
}

ValueType layer_norm_type(const Node& node, size_t output) {
  return output == 0 ? type_like<1>(node, 0)
                     : ValueType{element_numbered(node.integer("stash_type", 1))};
}

Outputs loss(const Context& op) {
  return {op.node.attr("reduction").string() == "none" ? op.input(1) : Shape::scalar(),
          op.input(0)};
}

Outputs recurrent(const Context& op) {
  const Shape x = op.input_of_rank(0, 3);
  const Dim ways = op.node.attr("direction").string() == "bidirectional" ? 2 : 1;
  const Dim hidden =
      op.node.attr("hidden_size") ? op.count("hidden_size") : from_end(op.input(2), 1);
  const bool is_batch_first = op.integer("layout") != 0;
  const Shape state = is_batch_first ? Shape{x[0], ways, hidden} : Shape{ways, x[1], hidden};
  return {is_batch_first ? Shape{x[0], x[1], ways, hidden} : Shape{x[0], ways, x[1], hidden}, state,
          state};
}

Dim size_in(const Context& op, int input) {
  return std::max(op.integer_in(input).value_or(kUnknownDim), kUnknownDim);
}
Dim one_side(Dim length) { return length < 0 ? kUnknownDim : length / 2 + 1; }

Shape dft(const Context& op) {
  Shape shape = op.input(0);
  const auto axis = op.has(2) ? op.integer_in(2) : op.integer("axis", -2);
  if (shape.rank() < 2 || !axis) return rank_only(shape);
  const bool is_one_sided = op.integer("onesided") != 0,
             is_to_real = is_one_sided && op.integer("inverse") != 0;
  Dim& size = shape[normalized_axis(*axis, shape.rank())];
  size = op.has(1) ? size_in(op, 1) : is_to_real ? times(dim_difference(size, 1), 2) : size;
  if (is_one_sided && !is_to_real) size = one_side(size);
  shape[shape.rank() - 1] = is_to_real ? 1 : 2;
  return shape;
}

Shape stft(const Context& op) {
  const Dim frame = op.has(3) ? size_in(op, 3) : op.input(2).size_along(0), step = size_in(op, 1);
  const Dim rest = op.input(0).size_along(1) < frame
                       ? kUnknownDim
                       : dim_difference(op.input(0).size_along(1), frame);
  return {op.input(0).size_along(0), rest < 0 || step < 1 ? kUnknownDim : rest / step + 1,
          op.integer("onesided", 1) != 0 ? one_side(frame) : frame, 2};
}

Shape signal_window(const Context& op) { return {size_in(op, 0)}; }
Shape mel_weights(const Context& op) { return {one_side(size_in(op, 1)), size_in(op, 0)}; }
ValueType output_datatype(const Node& node, size_t) {
  return {element_numbered(node.integer("output_datatype"))};
}

std::optional<Arithmetic> matmul_arithmetic(const ShapedGraph& shaped, NodeId node) {
  const auto is_set = [&](const char* name) { return shaped.typed.attr(node, name).is_true(); };
  const Dim inner = from_end(
      as_multiplied(shaped.input_shape(node, 0), is_set("transA"), is_set("transBatchA")), 1);
  return inner < 0 ? Arithmetic()
                   : Arithmetic{checked_product(shaped.output_shape(node).elements(), inner)};
}

// Each step multiplies by both matrices.
std::optional<Arithmetic> recurrent_arithmetic(const ShapedGraph& shaped, NodeId node) {
  const auto own = shaped.input_shape(node, 1).elements(),
             state = shaped.input_shape(node, 2).elements();
  if (!own || !state) return Arithmetic();
  return Arithmetic{checked_product(shaped.input_shape(node, 0).slice(0, 2).elements(),
                                    saturating_sum(*own, *state))};
}

template <replay::Reduce::Kind kKind>
Task describe_reducing(const NodeView& op) {
  const int rank = op.input(0).rank();
  const Values axes = op.input_count() > 1 ? op.values(1, "axes are") : op.attr("axes").integers();
  return reduce_input(op, kKind,
                      axes.empty() ? std::vector(rank, true) : shapes::reduced_axes(axes, rank));
}

using Reduction = replay::Reduce::Kind;
constexpr Op kMultiplies = {.library = Library::blas, .arithmetic = matmul_arithmetic};
constexpr Op kMatmul = kMultiplies.with({.kernel = describe_multiplying});

constexpr Row kMatrixRows[] = {
    {"MatMul ms.FusedMatMul ms.TransposeMatMul ms.FusedMatMulActivation ms.GemmFastGelu",
     {.shape = matmul<1>, .op = kMatmul}},
    {"Gemm ms.FusedGemm", {.shape = gemm<1>, .op = kMatmul}},
    {"MatMulInteger", {.shape = matmul<1>, .scratch = scratch::integer_matmul, .op = kMatmul}},
    {"ms.DynamicQuantizeMatMul ms.MatMulIntegerToFloat ms.MatMulInteger16",
     {.shape = matmul<1>, .op = kMatmul}},
    {"QLinearMatMul", {.shape = matmul<3>, .op = kMatmul}},
    {"ms.QGemm", {.shape = gemm<3>, .type = quantized_gemm_type, .op = kMatmul}},
    {"ms.MatMulNBits",
     {.shape = packed_matmul,
      .scratch = scratch::packed_matmul,
      .op = kMultiplies.with({.kernel = describe_packed_matmul})}},
    {"ms.MatMulBnb4",
     {.shape = packed_matmul, .scratch = scratch::packed_matmul, .op = kMultiplies}},
    {"Einsum",
     {.shape = einsum,
      .scratch = einsum_scratch,
      .op = {.library = Library::blas,
             .arithmetic = einsum_arithmetic,
             .kernel = replay::describe_einsum}}},
    {"Det", {.shape = determinant}},

    {"ReduceSum",
     {.shape = reduce,
      .fold = fold_reduce<shapes::add>,
      .is_monotonic = true,
      .scratch = scratch::reduction,
      .op = {.kernel = describe_reducing<Reduction::sum>}}},
    {"ReduceProd",
     {.shape = reduce,
      .fold = fold_reduce<shapes::multiply>,
      .is_monotonic = true,
      .scratch = scratch::reduction}},
    {"ReduceMax",
     {.shape = reduce,
      .fold = fold_reduce<shapes::larger>,
      .is_monotonic = true,
      .scratch = scratch::reduction,
      .op = {.kernel = describe_reducing<Reduction::maximum>}}},
    {"ReduceMin",
     {.shape = reduce,
      .fold = fold_reduce<shapes::smaller>,
      .is_monotonic = true,
      .scratch = scratch::reduction,
      .op = {.kernel = describe_reducing<Reduction::minimum>}}},
    {"ReduceMean",
     {.shape = reduce,
      .scratch = scratch::reduction,
      .op = {.kernel = describe_reducing<Reduction::mean>}}},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare",
     {.shape = reduce, .scratch = scratch::reduction}},
    {"ArgMax ArgMin", {.shape = arg_extreme, .scratch = scratch::arg_extreme}},

    {"Softmax",
     {.shape = same_shape, .scratch = scratch::softmax, .op = {.kernel = describe_softmax_rows}}},
    {"LogSoftmax",
     {.shape = same_shape, .scratch = scratch::softmax, .op = {.kernel = describe_softmax_rows}}},
    {"ms.BiasSoftmax", {.shape = same_shape, .op = {.kernel = describe_softmax_rows}}},
    {"GroupNormalization InstanceNormalization",
     {.shape = same_shape, .op = {.kernel = describe_channel_norm}}},
    {"Hardmax LRN LpNormalization MeanVarianceNormalization ms.GroupNorm ms.SkipGroupNorm",
     {.shape = same_shape}},
    {"ms.Inverse", {.shape = same_shape, .scratch = scratch::copy_of_input}},
    {"BatchNormalization", {.shape = batch_norm, .op = {.kernel = describe_channel_norm}}},
    {"LayerNormalization RMSNormalization SimplifiedLayerNormalization",
     {.shape = layer_norm, .type = layer_norm_type, .op = {.kernel = describe_layer_norm}}},
    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", {.shape = loss}},
    {"GRU LSTM RNN ms.DynamicQuantizeLSTM",
     {.shape = recurrent,
      .scratch = scratch::recurrent,
      .op = {.library = Library::dnn, .arithmetic = recurrent_arithmetic}}},

    {"DFT", {.shape = dft}},
    {"STFT", {.shape = stft}},
    {"BlackmanWindow HammingWindow HannWindow", {.shape = signal_window, .type = output_datatype}},
    {"MelWeightMatrix", {.shape = mel_weights, .type = output_datatype}},
};

}  // namespace

Shape as_multiplied(const Shape& shape, bool is_transposed, bool moves_batch) {
  if (shape.rank() < 2) return shape;
  const int last = shape.rank() - 1;
  Shape result = moves_batch ? shape.slice(1, last) + shape.slice(0, 1) + shape.slice(last) : shape;
  if (is_transposed) std::swap(result[last - 1], result[last]);
  return result;
}

std::span<const Row> matrix_rules() { return kMatrixRows; }

}  // namespace graphplace::onnx::ops
