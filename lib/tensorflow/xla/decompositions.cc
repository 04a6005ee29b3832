// Arithmetic, reductions, and ops that move data.
#include "tensorflow/xla/decompositions.h"

#include <algorithm>
#include <unordered_map>

#include "base/text.h"

namespace graphplace::tf::xla {
namespace {

constexpr int32_t kDivergentFlops = 400;

void emit_kernel(Builder& op, Opcode opcode) {
  const ValueId first = op.add(opcode, op.output_array(), op.inputs());
  op.set_output(0, first);
  for (int32_t slot = 1; slot < std::ssize(op.outputs()); ++slot)
    op.set_output(slot, op.add(Opcode::further_result, op.output_array(slot), {first}));
}

template <int32_t kFlops>
void emit_elementwise(Builder& op) {
  op.set_output(0, op.elementwise(op.output_array(), op.inputs(), kFlops));
}

// Its polynomial is worked out in float32, and it is that which may be stored.
void emit_erfc(Builder& op) {
  // Fitted to when XLA stores it, and when it computes it again.
  constexpr int32_t kFlops = 240;
  const Array array = op.output_array(), wide = array.of_width(4);
  if (wide.bytes() <= array.bytes()) return emit_elementwise<kFlops>(op);
  const ValueId result = op.elementwise(wide, op.inputs(), kFlops);
  // Arithmetic on bfloat16 is in float32 too, so the casts between cancel.
  const bool stays_wide = op.attr("T").type().dtype == DType::bfloat16;
  op.set_output(0, stays_wide ? result : op.elementwise(array, {result}));
}

// Adding zeros does nothing, and what is scattered into zeros can go into the other term instead.
void emit_sum(Builder& op) {
  const Array array = op.output_array();
  ValueId sum = op.input(0);
  const auto is_whole = [&](ValueId value) {
    return value != kLiteral && op.program()[value].array.elements == array.elements;
  };
  const auto fills_zeros = [&](ValueId value) {
    const Instruction& made = op.program()[value];
    return made.opcode == Opcode::scatter && op.is_zeros(made.operands[0]);
  };
  for (size_t i = 1; i < op.inputs().size(); ++i) {
    ValueId term = op.input(i);
    const bool are_alike = is_whole(sum) && is_whole(term);
    if (are_alike && (op.is_zeros(sum) || fills_zeros(sum))) std::swap(sum, term);
    if (are_alike && op.is_zeros(term)) continue;
    if (are_alike && fills_zeros(term)) {
      Operands operands = op.program()[term].operands;
      operands[0] = sum;
      sum = op.add(Opcode::scatter, array, operands, kPlainFlops, op.program()[term].span);
    } else {
      sum = op.elementwise(array, {sum, term});
    }
  }
  op.set_output(0, sum);
}

void emit_zeros(Builder& op) { op.set_output(0, op.zeros(op.output_array())); }

void emit_fill(Builder& op) {
  if (op.input(1) == kLiteral && op.input_values(1) == Values{0}) return emit_zeros(op);
  op.set_output(0, op.elementwise(op.output_array(), {op.input(1)}, 1));
}

void emit_generated(Builder& op) { op.set_output(0, op.elementwise(op.output_array(), {})); }

void emit_nothing(Builder&) {}

void emit_view(Builder& op) { op.set_output(0, op.input(0)); }

// Makes output 0 a view, if it has as many elements as that input.
bool changes_nothing(Builder& op, size_t input = 0) {
  const Array from = op.input_array(input), to = op.output_array();
  if (!to.size.is_exact() || !from.size.is_exact() || from.bytes() != to.bytes() ||
      from.elements != to.elements) {
    return false;
  }
  op.set_output(0, op.input(input));
  return true;
}

void emit_broadcast(Builder& op) {
  if (!changes_nothing(op)) op.set_output(0, op.elementwise(op.output_array(), {op.input(0)}, 0));
}

void emit_reduction(Builder& op) {
  if (changes_nothing(op)) return;
  const Values axes = op.input_values(1);
  const bool is_rowwise =
      axes.size() == 1 && (axes[0] == -1 || axes[0] == op.input_shape(0).rank() - 1);
  op.set_output(0, op.reduce(op.output_array(), op.input_array(0), {op.input(0)}, is_rowwise));
}

void emit_transpose(Builder& op) {
  op.set_output(0, op.add(Opcode::transpose, op.output_array(), {op.input(0)}));
}

// A matmul takes a matrix either way round, so that transpose is noted for it.
void emit_permutation(Builder& op) {
  emit_transpose(op);
  Values order = op.input_values(1);
  if (order.size() < 2 || op.outputs().empty()) return;
  std::swap(order[order.size() - 2], order.back());
  if (std::ranges::is_sorted(order)) op.set_behind(op.outputs()[0], op.input(0));
}

void emit_matmul(Builder& op) {
  Operands operands = op.inputs();
  for (ValueId& operand : operands)
    operand = op.in_layout(op.behind(operand, Opcode::transpose), false);
  op.set_output(0, op.add(Opcode::matmul, op.output_array(), std::move(operands)));
}

void emit_einsum(Builder& op) {
  if (op.inputs().size() != 1) return emit_matmul(op);
  if (op.input_array(0).elements == op.output_array().elements) return emit_transpose(op);
  op.set_output(0, op.reduce(op.output_array(), op.input_array(0), op.inputs()));
}

void emit_concatenation(Builder& op) {
  op.set_output(0, op.add(Opcode::concatenate, op.output_array(), op.inputs()));
}

// The axis that a ConcatV2 joins along; negative for any other node, or if it is not known.
int joined_axis(const ShapedGraph& shaped, NodeId node) {
  const auto inputs = shaped.graph().data_inputs(node);
  if (shaped.graph().op(node) != "ConcatV2" || inputs.empty()) return -1;
  const Values axis = shaped.facts(inputs.back()).values.value_or(Values());
  const int rank = shaped.output_shape(node).rank();
  if (axis.size() != 1 || axis[0] < -rank || axis[0] >= rank) return -1;
  return static_cast<int>(axis[0] < 0 ? axis[0] + rank : axis[0]);
}

// One that adds to another is made one with it. XLA takes it to be dear, and so seldom repeats
// it, if its first piece ends within a warp.
void emit_join(Builder& op) {
  constexpr Dim kWarp = 32;
  constexpr size_t kMostPieces = 64;
  const int axis = joined_axis(op.shaped(), op.node());
  Operands pieces = op.inputs();
  int32_t flops = axis > 0 && op.input_shape(0).size_along(axis) % kWarp != 0 ? kDivergentFlops
                                                                              : 2 * kPlainFlops;
  if (axis >= 0 && op.input(0) != kLiteral) {
    const Instruction& first = op.program()[op.input(0)];
    if (first.opcode == Opcode::concatenate && first.operands.size() < kMostPieces &&
        joined_axis(op.shaped(), first.source.node) == axis) {
      pieces.erase(pieces.begin());
      pieces.insert(pieces.begin(), first.operands.begin(), first.operands.end());
      flops = first.flops;
    }
  }
  op.set_output(0, op.add(Opcode::concatenate, op.output_array(), std::move(pieces), flops));
}

// A convolution can pad an image's rows and columns by itself, if both sides are alike.
void emit_pad(Builder& op) {
  emit_concatenation(op);
  const Values amounts = op.input_values(1);
  bool is_even = amounts.size() >= 6 && amounts[0] == 0 && amounts.back() == 0;
  for (size_t i = 0; i + 1 < amounts.size(); i += 2) is_even &= amounts[i] == amounts[i + 1];
  if (is_even && !op.outputs().empty()) op.set_behind(op.outputs()[0], op.input(0));
}

void emit_gather(Builder& op) {
  for (int32_t slot = 0; slot < std::ssize(op.outputs()); ++slot)
    op.set_output(slot, op.add(Opcode::gather, op.output_array(slot), op.inputs()));
}

template <size_t kInput>
void emit_slices(Builder& op) {
  if (op.outputs().size() != 1 || !changes_nothing(op, kInput)) emit_gather(op);
}

void emit_slice_gradient(Builder& op) {
  if (!changes_nothing(op, 4)) emit_concatenation(op);
}

template <size_t kUpdates>
void emit_scatter(Builder& op) {
  op.set_output(0, op.scatter(op.output_array(), op.input_array(kUpdates), op.inputs()));
}

template <size_t kUpdates>
void emit_scatter_into_zeros(Builder& op) {
  Operands operands = op.inputs();
  operands.insert(operands.begin(), op.writable_zeros(op.output_array()));
  op.set_output(0, op.scatter(op.output_array(), op.input_array(kUpdates), std::move(operands)));
}

// Each element sums its block of 16, and adds a sum of the blocks before.
void emit_scan(Builder& op) {
  op.set_output(0, op.add(Opcode::transpose, op.output_array(), {op.input(0)}, 16 * kPlainFlops));
}

// CUB sorts whole rows beside their indices, unless a few are wanted of long ones.
void emit_top_k(Builder& op) {
  constexpr Dim kMostPicked = 128, kShortestRow = 1024;
  const Shape &from = op.input_shape(0), &to = op.output_shape();
  if (from.rank() > 0 && to.rank() > 0 && to.dims().back() <= kMostPicked &&
      from.dims().back() >= kShortestRow) {
    return emit_library_call(op);
  }
  const Array rows = op.input_array(0), indices = rows.of_width(4);
  const ValueId order =
      op.add(Opcode::library, indices, {op.input(0), op.elementwise(indices, {})});
  op.program()[order].scratch = rows.size + indices.size;
  const ValueId sorted = op.add(Opcode::further_result, rows, {order});
  op.set_output(0, op.add(Opcode::gather, op.output_array(0), {sorted}));
  op.set_output(1, op.add(Opcode::gather, op.output_array(1), {order}));
}

// Philox is too dear to repeat, so its 32 bits for each element are stored, by two kernels.
ValueId random_numbers(Builder& op, const Array& array, int32_t flops) {
  const Array half = Array{array.size, (array.elements / 2) + (array.elements % 2)}.of_width(4);
  const ValueId low = op.add(Opcode::scan, half, op.inputs());
  const ValueId high = op.add(Opcode::scan, half, op.inputs());
  return op.add(Opcode::concatenate, array, {low, high}, kDivergentFlops + flops);
}

template <int32_t kFlops>
void emit_random(Builder& op) {
  op.set_output(0, random_numbers(op, op.output_array(), kFlops));
}

// The largest of the logits, each with noise added.
void emit_multinomial(Builder& op) {
  const Array logits = op.input_array(0);
  const int64_t samples = std::max<Dim>(op.output_shape().size_along(1), 1);
  const Array all{logits.size * samples, saturating_product(logits.elements, samples)};
  op.set_output(0, op.reduce(op.output_array(), all, {random_numbers(op, all, 300), op.input(0)}));
}

constexpr Decomposition kDecompositions[] = {
    {"Angle ApproximateEqual Bucketize Cast ClipByValue Complex ComplexAbs Equal Greater "
     "GreaterEqual Imag IsFinite IsInf IsNan Less LessEqual MatrixBandPart MatrixSetDiag "
     "MatrixSetDiagV2 MatrixSetDiagV3 NextAfter NotEqual OneHot PopulationCount Real Select "
     "SelectV2 FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVars "
     "FakeQuantWithMinMaxVarsPerChannel",
     emit_elementwise<kPlainFlops>},
    {"Div DivNoNan FloorDiv FloorMod Inv Mod RealDiv Reciprocal Softsign SoftsignGrad SqrtGrad "
     "TruncateDiv TruncateMod Xdivy",
     emit_elementwise<24>},
    {"Exp Rsqrt Sqrt", emit_elementwise<60>},
    {"Erf Expm1 Sigmoid SoftplusGrad Tanh", emit_elementwise<100>},
    {"Log Log1p Xlog1py Xlogy", emit_elementwise<150>},
    {"Acos Acosh AdjustHue AdjustSaturation Asin Asinh Atan Atan2 Atanh Cos Cosh Digamma Erfinv "
     "HSVToRGB Lgamma Ndtri RGBToHSV Sin Sinh Softplus Tan",
     emit_elementwise<400>},
    {"Erfc", emit_erfc},
    {"AccumulateNV2 Add AddN AddV2", emit_sum},
    {"Empty FakeParam ZerosLike", emit_zeros},
    {"Fill", emit_fill},
    {"LinSpace OnesLike Range", emit_generated},
    {"Assert BroadcastArgs BroadcastGradientArgs ConcatOffset ControlTrigger NoOp "
     "OptionalHasValue StatelessRandomGetAlg TensorArraySize TensorArraySizeV2 TensorArraySizeV3 "
     "TensorListElementShape TensorListLength VarIsInitializedOp VariableShape",
     emit_nothing},
    {"CheckNumericsV2 DeepCopy RefIdentity Snapshot TensorListConcat TensorListConcatV2 "
     "TensorListStack XlaOptimizationBarrier XlaSharding _EagerConst",
     emit_view},
    {"BroadcastTo Tile", emit_broadcast},
    {"All Any ArgMax ArgMin BiasAddGrad EuclideanNorm InTopK InTopKV2 L2Loss Max Mean Min Prod Sum",
     emit_reduction},
    {"BatchToSpace BatchToSpaceND DepthToSpace Reverse ReverseV2 Roll SpaceToBatch SpaceToBatchND "
     "SpaceToDepth",
     emit_transpose},
    {"ConjugateTranspose Transpose", emit_permutation},
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3 MatMul SparseMatMul XlaDot XlaDotV2", emit_matmul},
    {"Einsum XlaEinsum", emit_einsum},
    {"Concat Diag DynamicStitch MatrixDiag MatrixDiagV2 MatrixDiagV3 MirrorPad "
     "MirrorPadGrad Pack PadV2 ParallelDynamicStitch XlaPad",
     emit_concatenation},
    {"ConcatV2", emit_join},
    {"Pad", emit_pad},
    {"DiagPart Gather GatherNd GatherV2 MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3 "
     "ResizeNearestNeighbor ResourceGather ResourceGatherNd ReverseSequence TensorListGather "
     "XlaDynamicSlice XlaGather",
     emit_gather},
    {"Slice SplitV StridedSlice Unpack", emit_slices<0>},
    {"Split", emit_slices<1>},
    {"StridedSliceGrad", emit_slice_gradient},
    {"XlaDynamicUpdateSlice", emit_scatter<1>},
    {"InplaceAdd InplaceUpdate TensorScatterAdd TensorScatterMax TensorScatterMin "
     "TensorScatterSub TensorScatterUpdate XlaScatter",
     emit_scatter<2>},
    {"TensorStridedSliceUpdate", emit_scatter<4>},
    {"Bincount DenseBincount SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2 SparseToDense "
     "UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum",
     emit_scatter_into_zeros<0>},
    {"ScatterNd", emit_scatter_into_zeros<1>},
    {"Cumprod Cumsum CumulativeLogsumexp", emit_scan},
    {"TopK TopKV2", emit_top_k},
    {"RandomUniform RandomUniformInt StatelessRandomUniform StatelessRandomUniformFullInt "
     "StatelessRandomUniformFullIntV2 StatelessRandomUniformInt StatelessRandomUniformIntV2 "
     "StatelessRandomUniformV2",
     emit_random<4 * kPlainFlops>, true},
    {"RandomStandardNormal StatelessRandomNormal StatelessRandomNormalV2 StatelessTruncatedNormal "
     "StatelessTruncatedNormalV2 TruncatedNormal",
     emit_random<300>, true},
    {"Multinomial StatelessMultinomial", emit_multinomial, true},
};

// For the ops that no row names, by their records.
constexpr Decomposition kAnyElementwise = {"", emit_elementwise<kPlainFlops>};
constexpr Decomposition kAnyMatmul = {"", [](Builder& op) { emit_kernel(op, Opcode::matmul); }};

}  // namespace

void emit_library_call(Builder& op) { emit_kernel(op, Opcode::library); }

const Decomposition* find_decomposition(std::string_view op, const Op& record) {
  static const auto kByName = [] {
    std::unordered_map<std::string_view, const Decomposition*> rows;
    for (const auto table :
         {std::span<const Decomposition>(kDecompositions), nn_decompositions()}) {
      for (const Decomposition& row : table) {
        for (const std::string_view name : split(row.names, ' ')) rows[name] = &row;
      }
    }
    return rows;
  }();
  if (const auto found = kByName.find(op); found != kByName.end()) return found->second;
  if (record.arithmetic != nullptr && record.library == Library::blas) return &kAnyMatmul;
  const bool is_elementwise =
      record.overwrites != Overwrites::none && record.reach == Reach::as_shapes_show;
  return is_elementwise ? &kAnyElementwise : nullptr;
}

}  // namespace graphplace::tf::xla
