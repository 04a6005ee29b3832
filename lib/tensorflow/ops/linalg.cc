// Matmuls, diagonals, decompositions and solvers.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/cost/node_cost.h"
#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

Shape matmul_shape(const Shape& a, const Shape& b, bool transpose_a, bool transpose_b) {
  if (!a.has_rank() || !b.has_rank()) return {};
  const int a_rows = a.rank() - (transpose_a ? 1 : 2), a_columns = a.rank() - (transpose_a ? 2 : 1);
  const int b_rows = b.rank() - (transpose_b ? 1 : 2), b_columns = b.rank() - (transpose_b ? 2 : 1);
  require_same(a, a_columns, b, b_rows, "inner dimensions");
  return broadcast(without_last(a, 2), without_last(b, 2)) + Shape{a[a_rows], b[b_columns]};
}

Shape matmul(const Context& op) {
  return matmul_shape(op.input_of_rank(0, 2), op.input_of_rank(1, 2),
                      op.attr("transpose_a").is_true(), op.attr("transpose_b").is_true());
}

Shape batch_matmul(const Context& op) {
  return matmul_shape(op.input_of_rank_at_least(0, 2), op.input_of_rank_at_least(1, 2),
                      op.attr("adj_x").is_true(), op.attr("adj_y").is_true());
}

// One term of an equation: the labels on each side of its ellipsis.
struct Subscripts {
  explicit Subscripts(std::string_view term) : before(term.substr(0, term.find("..."))) {
    has_ellipsis = before.size() < term.size();
    if (has_ellipsis) after = term.substr(before.size() + 3);
    if (term.size() > Shape::kMaxRank) fail("its equation has too many labels");
  }

  std::string_view before, after;
  bool has_ellipsis = false;
};

// What the operands so far say of the sizes in an equation.
class LabelSizes {
 public:
  void learn(const Context& op, int input, const Subscripts& term) {
    const int before = static_cast<int>(term.before.size());
    const int after = static_cast<int>(term.after.size());
    const Shape shape = term.has_ellipsis ? op.input_of_rank_at_least(input, before + after)
                                          : op.input_of_rank(input, before);
    batch_ = broadcast(batch_, shape.slice(before, shape.rank() - after));
    for (int i = 0; i < before; ++i) learn(term.before[i], shape, i);
    for (int i = 0; i < after; ++i) learn(term.after[i], shape, shape.rank() - after + i);
  }

  Shape of(const Subscripts& term) const {
    return of(term.before) + (term.has_ellipsis ? batch_ : Shape::scalar()) + of(term.after);
  }

 private:
  // The operand and axis that gave a label its size, to quote if another disagrees.
  struct Source {
    Shape shape = {kUnknownDim};
    int axis = 0;
  };

  void learn(char label, const Shape& shape, int axis) {
    Source& source = sources_[label];
    if (!shape.has_rank() || shape[axis] == kUnknownDim) return;
    require_same(source.shape, source.axis, shape, axis, fmt::format("sizes of '{}'", label));
    source = {shape, axis};
  }

  Shape of(std::string_view labels) const {
    std::vector<Dim> dims;
    for (const char label : labels) {
      const auto found = sources_.find(label);
      if (found == sources_.end()) fail("its result has a label that no input has");
      dims.push_back(found->second.shape[found->second.axis]);
    }
    return Shape(std::move(dims));
  }

  std::map<char, Source> sources_;
  Shape batch_ = Shape::scalar();
};

Shape einsum(const Context& op) {
  const std::string_view equation = op.attr("equation").string();
  const size_t arrow = equation.find("->");
  std::string_view terms = equation.substr(0, arrow);
  if (arrow == std::string_view::npos || std::ranges::count(terms, ',') + 1 != op.input_count()) {
    fail("its equation needs a term for each input, then '->'");
  }
  LabelSizes sizes;
  for (int i = 0; i < op.input_count(); ++i) {
    const std::string_view term = terms.substr(0, terms.find(','));
    sizes.learn(op, i, Subscripts(term));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
  }
  return sizes.of(Subscripts(equation.substr(arrow + 2)));
}

Shape diagonal_tensor(const Context& op) { return op.input(0) + op.input(0); }

Shape diagonal_of_tensor(const Context& op) {
  const Shape& input = op.input(0);
  return require_same(input.slice(0, input.rank() / 2), input.slice(input.rank() / 2), "halves");
}

// The diagonals from `low` to `high`; those above the main one count as positive.
struct Band {
  int64_t low = 0, high = 0;

  // How many rows and columns lie outside the longest of them.
  Dim rows_skipped() const { return std::max<Dim>(-high, 0); }
  Dim columns_skipped() const { return std::max<Dim>(low, 0); }
};

// The first forms of the ops know only the main diagonal.
std::optional<Band> band_of(const Context& op) {
  if (op.input_count() == 1) return Band();
  const auto k = op.known_values(1);
  if (!k) return std::nullopt;
  if (k->empty() || k->size() > 2 || k->front() > k->back() || k->front() < INT32_MIN ||
      k->back() > INT32_MAX) {
    fail("input 1 must be one diagonal, or the lowest and the highest");
  }
  return Band{k->front(), k->back()};
}

Shape matrix_from_band(const Context& op) {
  const auto band = band_of(op);
  if (!band) return {};
  const int band_rank = band->low == band->high ? 1 : 2;
  const Shape input = op.input_of_rank_at_least(0, band_rank);
  Dim rows = dim_sum(from_end(input, 1), band->rows_skipped());
  Dim columns = dim_sum(from_end(input, 1), band->columns_skipped());
  // -1 asks for the least size that holds the band; twice, for the least square.
  const auto asked = [&](int index) { return op.input_count() > 1 ? value_at(op, index, 0) : -1; };
  if (asked(2) == -1 && asked(3) == -1) rows = columns = std::max(rows, columns);
  if (asked(2) != -1) rows = op.size_in(2);
  if (asked(3) != -1) columns = op.size_in(3);
  return without_last(input, band_rank) + Shape{rows, columns};
}

// An input as a batch of matrices.
struct Matrices {
  Matrices(const Context& op, int input)
      : shape(op.input_of_rank_at_least(input, 2)),
        batch(without_last(shape, 2)),
        rows(from_end(shape, 2)),
        columns(from_end(shape, 1)) {}

  Shape shape, batch;
  Dim rows, columns;
};

Matrices squares(const Context& op) {
  Matrices a(op, 0);
  const auto side = unify({a.rows}, {a.columns});
  if (!side) fail(fmt::format("{} is not square", a.shape.to_string()));
  a.rows = a.columns = (*side)[0];
  a.shape = a.batch + *side + *side;
  return a;
}

Shape band_of_matrix(const Context& op) {
  const Matrices a(op, 0);
  const auto band = band_of(op);
  if (!band) return {};
  const Dim length = dim_min(dim_difference(a.rows, band->rows_skipped()),
                             dim_difference(a.columns, band->columns_skipped()));
  const Dim count = band->high - band->low + 1;
  return a.batch + (count == 1 ? Shape{length} : Shape{count, length});
}

Shape square(const Context& op) { return squares(op).shape; }

Shape determinant(const Context& op) { return squares(op).batch; }

Outputs lu(const Context& op) {
  const Matrices a = squares(op);
  return {{a.shape}, {a.batch + Shape{a.rows}}};
}

// The kernels make a scalar of each factor that is not asked for.
Outputs eigen(const Context& op) {
  const Matrices a = squares(op);
  return {{a.batch + Shape{a.rows}}, {op.attr("compute_v").is_true() ? a.shape : Shape::scalar()}};
}

// The values are a row above the vectors.
Shape stacked_eigen(const Context& op) {
  const Matrices a = squares(op);
  return a.batch + Shape{dim_sum(a.rows, 1), a.columns};
}

Outputs qr(const Context& op) {
  const Matrices a(op, 0);
  const Dim inner = op.attr("full_matrices").is_true() ? a.rows : dim_min(a.rows, a.columns);
  return {{a.batch + Shape{a.rows, inner}}, {a.batch + Shape{inner, a.columns}}};
}

Outputs svd(const Context& op) {
  const Matrices a(op, 0);
  const Dim least = dim_min(a.rows, a.columns);
  const auto vectors = [&](Dim size) {
    if (!op.attr("compute_uv").is_true()) return Shape::scalar();
    return a.batch + Shape{size, op.attr("full_matrices").is_true() ? size : least};
  };
  return {{a.batch + Shape{least}}, {vectors(a.rows)}, {vectors(a.columns)}};
}

// A banded matrix has a row for each band, so its columns count the equations.
template <bool kBanded>
Shape solve(const Context& op) {
  const Matrices a(op, 0), b(op, 1);
  if (!a.shape.has_rank() || !b.shape.has_rank()) return {};
  require_same(a.shape, a.shape.rank() - (kBanded ? 1 : 2), b.shape, b.shape.rank() - 2,
               "numbers of equations");
  return broadcast(a.batch, b.batch) + Shape{a.columns, b.columns};
}

// The CPU multiplies bfloat16 as float32.
int64_t widened_operands(const SizedNode& kernel) {
  const bool is_narrow = kernel.dtype() == DType::bfloat16;
  return is_narrow ? saturating_product(kernel.all_operands(), 2) : 0;
}

ScratchRequests einsum_copies(const SizedNode& kernel) {
  ScratchRequests requests;
  for (const Shape& copy :
       einsum_scratch(kernel.attr("equation").string(), kernel.inputs, kernel.output))
    requests.before_outputs.push_back(kernel.bytes(copy));
  return requests;
}

template <bool kIsBatched>
std::optional<Arithmetic> matmul_arithmetic(const ShapedGraph& shaped, NodeId node) {
  const Shape a = shaped.input_shape(node, 0);
  const bool transposed = shaped.typed.attr(node, kIsBatched ? "adj_x" : "transpose_a").is_true();
  const int inner = a.rank() - (transposed ? 2 : 1);
  return Arithmetic{
      checked_product(shaped.output_shape(node).elements(), a.slice(inner, inner + 1).elements())};
}

Task describe_matmul(const NodeView& op) {
  const bool is_plain = !mentions(op.op(), "Batch");
  const bool transposes_a = op.attr(is_plain ? "transpose_a" : "adj_x").is_true();
  const bool transposes_b = op.attr(is_plain ? "transpose_b" : "adj_y").is_true();
  const auto as_multiplied = [&](int input, bool is_transposed) {
    Shape shape = of_rank(op.input(input), 2);
    if (is_transposed) std::swap(shape[shape.rank() - 1], shape[shape.rank() - 2]);
    return shape;
  };
  Task task = matmul_of(op, as_multiplied(0, transposes_a), as_multiplied(1, transposes_b),
                        transposes_a, transposes_b);
  task.kernel.epilogue = stated_epilogue(op);
  return task;
}

constexpr Op kMatMul = {.library = Library::blas, .arithmetic = matmul_arithmetic<false>};
constexpr Op kBatchMatMul = {
    .shape = batch_matmul, .library = Library::blas, .arithmetic = matmul_arithmetic<true>};
// What the plain forms have, and the fused and quantized ones lack.
constexpr Op kPlainMatMul = {
    .scratch = {2, widened_operands}, .kernel = describe_matmul, .reach = Reach::as_shapes_show};

constexpr Op kFactors = {.scratch = {1, {}, gpu::factorization}, .reach = Reach::last_two_axes};

constexpr OpRow kLinalgOps[] = {
    {"MatMul", kMatMul.with(kPlainMatMul).with({.shape = matmul})},
    {"SparseMatMul", kMatMul.with({.shape = matmul, .reach = Reach::as_shapes_show})},
    {"_FusedMatMul _MklMatMul _MklNativeFusedMatMul",
     kMatMul.with({.shape = matmul, .kernel = describe_matmul})},
    {"QuantizedMatMul QuantizedMatMulWithBias QuantizedMatMulWithBiasAndDequantize "
     "QuantizedMatMulWithBiasAndRelu QuantizedMatMulWithBiasAndReluAndRequantize "
     "QuantizedMatMulWithBiasAndRequantize",
     kMatMul.with({.shape = then_scalars<matmul>, .kernel = describe_matmul})},
    {"UniformQuantizedDot UniformQuantizedDotHybrid",
     {.shape = then_scalars<matmul>, .arithmetic = matmul_arithmetic<false>}},
    {"BatchMatMul BatchMatMulV2", kBatchMatMul.with(kPlainMatMul)},
    {"BatchMatMulV3",
     kBatchMatMul.with({.kernel = describe_matmul, .reach = Reach::as_shapes_show})},
    {"_MklBatchMatMul _MklBatchMatMulV2 _MklFusedBatchMatMulV2", kBatchMatMul},
    {"Einsum",
     {.shape = einsum,
      .scratch = {1, einsum_copies, einsum_copies},
      .library = Library::blas,
      .arithmetic = einsum_arithmetic,
      .kernel = describe_einsum,
      .reach = Reach::as_shapes_show}},
    {"_MklEinsum", {.shape = einsum, .arithmetic = einsum_arithmetic}},
    {"Diag", {.shape = diagonal_tensor}},
    {"DiagPart", {.shape = diagonal_of_tensor}},
    {"BatchMatrixDiag", {.shape = matrix_from_band}},
    {"MatrixDiag MatrixDiagV2 MatrixDiagV3",
     {.shape = matrix_from_band, .reach = Reach::last_axis}},
    {"BatchMatrixDiagPart", {.shape = band_of_matrix}},
    {"MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3",
     {.shape = band_of_matrix, .reach = Reach::last_two_axes}},
    {"BatchMatrixBandPart BatchMatrixSetDiag", {.shape = same_as_input}},
    {"MatrixBandPart",
     {.shape = same_as_input,
      .overwrites = Overwrites::first,
      .kernel = describe_copy<0>,
      .reach = Reach::last_two_axes}},
    {"MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3",
     {.shape = same_as_input, .overwrites = Overwrites::first, .reach = Reach::last_two_axes}},
    {"BatchCholesky BatchCholeskyGrad BatchMatrixInverse CholeskyGrad", {.shape = square}},
    {"MatrixInverse", kFactors.with({.shape = square, .overwrites = Overwrites::first})},
    {"Cholesky", {.shape = square, .overwrites = Overwrites::first, .reach = Reach::last_two_axes}},
    {"MatrixExponential MatrixLogarithm MatrixSquareRoot",
     {.shape = square, .reach = Reach::last_two_axes}},
    {"BatchMatrixDeterminant", {.shape = determinant}},
    {"LogMatrixDeterminant MatrixDeterminant", kFactors.with({.shape = determinant})},
    {"Lu", kFactors.with({.shape = lu})},
    {"BatchSelfAdjointEigV2", {.shape = eigen}},
    {"Eig SelfAdjointEigV2", kFactors.with({.shape = eigen})},
    {"BatchSelfAdjointEig SelfAdjointEig", {.shape = stacked_eigen}},
    {"Qr", kFactors.with({.shape = qr})},
    {"BatchSvd", {.shape = svd}},
    {"Svd", kFactors.with({.shape = svd})},
    {"BatchMatrixSolve BatchMatrixSolveLs BatchMatrixTriangularSolve", {.shape = solve<false>}},
    {"MatrixSolve", kFactors.with({.shape = solve<false>})},
    {"MatrixSolveLs MatrixTriangularSolve", {.shape = solve<false>, .reach = Reach::last_two_axes}},
    {"BandedTriangularSolve", {.shape = solve<true>}},
    {"TridiagonalSolve", {.shape = solve<true>, .reach = Reach::last_two_axes}},
    {"TridiagonalMatMul",
     {.shape = same_as<3>, .library = Library::blas, .reach = Reach::last_two_axes}},
    {"SparseMatrixMatMul",
     {.text = Text::moved, .library = Library::blas, .arithmetic = unknown_arithmetic}},
    {"SparseMatrixSparseMatMul _MklNativeSparseMatrixMatMul",
     {.library = Library::blas, .arithmetic = unknown_arithmetic}},
    {"XlaDot XlaDotV2 XlaEinsum", {.arithmetic = unknown_arithmetic}},
    {"_MklFusedMatMul _MklQuantizedMatMulWithBias _MklQuantizedMatMulWithBiasAndDequantize "
     "_MklQuantizedMatMulWithBiasAndRelu _MklQuantizedMatMulWithBiasAndReluAndRequantize "
     "_MklQuantizedMatMulWithBiasAndRequantize _QuantizedMatMul",
     kMatMul},
};

}  // namespace

std::span<const OpRow> linalg_ops() { return kLinalgOps; }

}  // namespace graphplace::tf::ops
