// Sparse and ragged tensors.
#include <algorithm>

#include "analysis/shapes/common.h"
#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

Dim count_in(const Context& op, int input) { return rows_of(op.input(input)); }

Outputs reorder(const Context& op) { return {op.facts(0), {op.input(1)}}; }

Outputs sparse_reshape(const Context& op) {
  const SparseTensor input = SparseTensor::read(op, 0, 1);
  Shape dense = op.shape_in(2);
  const Values asked = op.facts(2).values.value_or(Values());
  if (const auto open = std::ranges::find(asked, -1); open != asked.end()) {
    const auto axis = static_cast<int>(open - asked.begin());
    const Dim others = elements_of(dense.slice(0, axis) + dense.slice(axis + 1));
    // Feature columns flatten each example, whose own size may be unknown.
    const bool keeps_rows = axis == 1 && dense.rank() == 2 && input.dense.rank() == 2 &&
                            dense[0] == input.dense[0] && dense[0] != kUnknownDim;
    if (others > 0) dense[axis] = exact_quotient(elements_of(input.dense), others);
    if (keeps_rows) dense[1] = input.dense[1];
  }
  const SparseTensor result{input.count, dense};
  return {result.indices(), result.dense_shape()};
}

Outputs fill_empty_rows(const Context& op) {
  const SparseTensor input = SparseTensor::read(op, 0, 2);
  const Dim rows = rows_of(input.dense);
  const SparseTensor filled{op.at_most(dim_sum(input.count, rows)), input.dense};
  TensorFacts indices = filled.indices();
  if (!indices.ranges.empty()) indices.ranges[0].covered = std::max<Dim>(rows, 0);
  return {indices, filled.values(), {{rows}}, {{input.count}}};
}

Outputs fill_empty_rows_gradient(const Context& op) { return {{op.input(0)}, {Shape::scalar()}}; }

// The union of two sets of indices.
Outputs add(const Context& op) {
  const SparseTensor a = SparseTensor::read(op, 0, 2), b = SparseTensor::read(op, 3, 5);
  return SparseTensor{op.at_most(dim_sum(a.count, b.count)), a.dense}.parts();
}

Outputs add_gradient(const Context& op) { return {{{count_in(op, 1)}}, {{count_in(op, 2)}}}; }

Outputs sparse_concat(const Context& op) {
  const int parts = op.input_count() / 3;
  SparseTensor all = SparseTensor::read(op, 0, 2 * parts);
  for (int i = 1; i < parts; ++i) {
    const SparseTensor part = SparseTensor::read(op, i, 2 * parts + i);
    all.count = dim_sum(all.count, part.count);
    if (all.dense.rank() == 0) continue;
    const int axis = normalized_axis(op.integer_attr("concat_dim"), all.dense.rank());
    all.dense[axis] = dim_sum(all.dense[axis], part.dense.size_along(axis));
  }
  return all.parts();
}

Outputs sparse_slice(const Context& op) {
  const SparseTensor input = SparseTensor::read(op, 0, 2);
  const Shape start = op.shape_in(3), size = op.shape_in(4);
  Shape dense = rank_only(input.dense);
  for (int i = 0; i < std::min({dense.rank(), start.rank(), size.rank()}); ++i) {
    if (std::min({input.dense[i], start[i], size[i]}) != kUnknownDim)
      dense[i] = std::clamp<Dim>(input.dense[i] - start[i], 0, size[i]);
  }
  return SparseTensor{op.at_most(input.count), dense}.parts();
}

Shape slice_gradient(const Context& op) { return {count_in(op, 1)}; }

Outputs sparse_split(const Context& op) {
  const SparseTensor input = SparseTensor::read(op, 1, 3);
  const int parts = op.output_count() / 3;
  const auto given_axis = op.scalar(0);
  Outputs outputs(op.output_count());
  for (int i = 0; i < parts; ++i) {
    SparseTensor part{op.at_most(input.count), given_axis ? input.dense : rank_only(input.dense)};
    if (given_axis && part.dense.rank() > 0) {
      Dim& size = part.dense[normalized_axis(*given_axis, part.dense.rank())];
      if (size != kUnknownDim) size = size / parts + (i < size % parts ? 1 : 0);
    }
    for (int k = 0; k < 3; ++k) outputs[k * parts + i] = part.parts()[k];
  }
  return outputs;
}

Shape reduce(const Context& op) {
  return reduced_shape(SparseTensor::read(op, 0, 2).dense, op.known_values(3),
                       op.attr("keep_dims").is_true());
}

Outputs reduce_to_sparse(const Context& op) {
  return SparseTensor{op.at_most(count_in(op, 0)), reduce(op)}.parts();
}

// Each value meets one row of the dense operand.
std::optional<Arithmetic> sparse_arithmetic(const ShapedGraph& shaped, NodeId node) {
  return Arithmetic{checked_product(shaped.input_shape(node, 1).elements(),
                                    shaped.output_shape(node).slice(1).elements())};
}

Shape times_dense(const Context& op) {
  const Shape a = require_same(op.shape_in(2), Shape::of_rank(2), "ranks");
  const Shape b = op.input_of_rank(3, 2);
  const int a_rows = op.attr("adjoint_a").is_true() ? 1 : 0;
  const int b_rows = op.attr("adjoint_b").is_true() ? 1 : 0;
  require_same(a, 1 - a_rows, b, b_rows, "inner dimensions");
  return {a[a_rows], b[1 - b_rows]};
}

// Each example gives every combination of its values.
Outputs cross(const Context& op) {
  const auto sparse = static_cast<int>(op.attr("sparse_types").types().size());
  const auto dense = static_cast<int>(op.attr("dense_types").types().size());
  Dim rows = kUnknownDim, width = 1;
  for (int i = 0; i < sparse + dense; ++i) {
    const Shape shape = i < sparse ? op.shape_in(2 * sparse + i) : op.input(2 * sparse + i);
    rows = std::max(rows, rows_of(shape));
    width = dim_product(width, rows_of(shape.slice(1)));
  }
  const Dim count = dim_product(rows, width);
  if (sparse == 0) return SparseTensor{count, {rows, width}}.parts();
  return SparseTensor{op.at_most(count), {rows, op.at_most(width)}}.parts();
}

Shape serialize_many(const Context& op) { return {rows_of(op.shape_in(2)), 3}; }

// How datasets yield a batch of sparse vectors.
Outputs deserialize(const Context& op) {
  const Shape& input = op.input(0);
  const Dim each = op.values_per_example();
  Shape examples = without_last(input, 1);
  if (examples.rank() == 0) examples = {op.batch()};
  // The rank is in the data, and the graph often notes it on the indices.
  const std::vector<Shape> noted = op.attr("_output_shapes").shapes();
  const Dim rank = noted.empty() ? kUnknownDim : rows_of(noted[0].slice(1));
  const Shape dense = rank > examples.rank() + 1 && rank < Shape::kMaxRank
                          ? examples + Shape::of_rank(static_cast<int>(rank) - examples.rank())
                          : examples + Shape{each};
  return SparseTensor{dim_product(elements_of(examples), each), dense}.parts();
}

// Sets lie along the last axis.
template <int kFirstShape, int kSecondShape>
Outputs set_operation(const Context& op) {
  const auto operand = [&](int first, int dense_shape) {
    return dense_shape < 0 ? SparseTensor{elements_of(op.input(first)), op.input(first)}
                           : SparseTensor::read(op, first, dense_shape);
  };
  const SparseTensor a = operand(0, kFirstShape);
  const SparseTensor b = operand(kFirstShape < 0 ? 1 : 3, kSecondShape);
  const Shape dense = without_last(a.dense, 1) + Shape{kUnknownDim};
  return SparseTensor{op.at_most(dim_sum(a.count, b.count)), dense}.parts();
}

Shape set_size(const Context& op) { return without_last(op.shape_in(2), 1); }

Shape bin_count(const Context& op, Dim rows) { return {rows, op.size_in(op.input_count() - 2)}; }

Shape sparse_bin_count(const Context& op) {
  const Shape dense = op.shape_in(2);
  return dense.has_rank() ? bin_count(op, rows_of(dense)).slice(dense.rank() == 1 ? 1 : 0)
                          : Shape();
}

Dim rows_split_by(const Context& op, int input) {
  const Dim splits = count_in(op, input);
  return splits > 0 ? splits - 1 : kUnknownDim;
}

Shape ragged_bin_count(const Context& op) { return bin_count(op, rows_split_by(op, 0)); }

Dim longest_row(const Context& op, int splits, Dim values) {
  return op.at_most(tighter(op.facts(splits).longest_row, values));
}

Outputs ragged_to_sparse(const Context& op) {
  const int levels = op.input_count() - 1;
  const Shape values = op.input_of_rank_at_least(levels, 1);
  Shape dense = {rows_split_by(op, 0)};
  for (int i = 0; i < levels; ++i) dense = dense + Shape{longest_row(op, i, count_in(op, i + 1))};
  return SparseTensor{elements_of(values), dense + values.slice(1)}.parts();
}

Shape ragged_to_dense(const Context& op) {
  const std::vector<std::string_view> kinds = op.attr("row_partition_types").strings();
  const Shape values = op.input_of_rank_at_least(1, 1);
  if (kinds.empty()) fail("it has no row_partition_types");
  const bool is_sized = kinds[0] == "FIRST_DIM_SIZE";
  Shape natural = {is_sized ? op.size_in(3) : rows_split_by(op, 3)};
  for (int i = is_sized ? 1 : 0; i < static_cast<int>(kinds.size()); ++i)
    natural = natural + Shape{longest_row(op, 3 + i, rows_of(values))};
  natural = natural + values.slice(1);
  Shape asked = op.input(0).rank() == 1 ? op.shape_in(0) : Shape();
  if (!natural.has_rank()) return asked;
  for (int axis = 0; axis < std::min(asked.rank(), natural.rank()); ++axis) {
    if (asked[axis] != kUnknownDim) natural[axis] = asked[axis];
  }
  return natural;
}

Outputs ragged_gather(const Context& op) {
  const int levels = op.input_count() - 2;
  if (levels != 1 || op.output_count() != 2) return {};
  const Dim picked = count_in(op, 2), longest = longest_row(op, 0, count_in(op, 1));
  return {row_splits(picked, longest),
          {Shape{op.at_most(dim_product(picked, longest))} + op.input(1).slice(1)}};
}

Outputs ragged_range(const Context& op) {
  const Shape rows = broadcast(broadcast(op.input(0), op.input(1)), op.input(2));
  const Dim count = elements_of(rows), each = op.values_per_example();
  return {row_splits(count, each), {{dim_product(count, each)}}};
}

Shape ragged_to_variant(const Context& op) {
  if (!op.attr("batched_input").is_true()) return Shape::scalar();
  return {op.input_count() > 1 ? rows_split_by(op, 0) : count_in(op, 0)};
}

Outputs ragged_from_variant(const Context& op) {
  if (op.output_count() != 2) return {};
  const Dim each = op.values_per_example();
  const Dim rows = op.input(0) == Shape::scalar() ? op.batch() : count_in(op, 0);
  const std::vector<Shape> noted = op.attr("_output_shapes").shapes();
  const Shape value =
      noted.size() == 2 && noted[1].has_rank() ? noted[1].slice(1) : Shape::scalar();
  return {row_splits(rows, each), {Shape{dim_product(rows, each)} + value}};
}

Outputs ragged_fill_empty_rows(const Context& op) {
  const Dim rows = op.size_in(2), count = op.at_most(dim_sum(count_in(op, 0), rows));
  return {{.shape = {count}, .ranges = {{std::max<Dim>(rows, 0), rows}}},
          {{count}},
          {{rows}},
          {op.input(0)}};
}

constexpr OpRow kSparseOps[] = {
    {"SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul SparseSoftmax",
     {.shape = same_as<1>}},
    {"SparseTensorDenseAdd", {.shape = same_as<3>}},
    {"SparseReorder",
     {.shape = reorder, .text = Text::moved, .scratch = {1, {}, gpu::sparse_reorder}}},
    {"SparseReshape", {.shape = sparse_reshape}},
    {"SparseFillEmptyRows", {.shape = fill_empty_rows, .text = Text::moved}},
    {"RaggedFillEmptyRowsGrad SparseFillEmptyRowsGrad",
     {.shape = fill_empty_rows_gradient, .text = Text::moved}},
    {"SparseAdd SparseSparseMaximum SparseSparseMinimum", {.shape = add}},
    {"SparseAddGrad", {.shape = add_gradient}},
    {"SparseConcat",
     {.shape = sparse_concat, .text = Text::moved, .scratch = {1, {}, gpu::sparse_reorder}}},
    {"SparseSlice", {.shape = sparse_slice, .text = Text::moved}},
    {"SparseSliceGrad", {.shape = slice_gradient}},
    {"SparseSplit",
     {.shape = sparse_split, .text = Text::moved, .scratch = {2, {}, gpu::sparse_split}}},
    {"SparseReduceMax SparseReduceSum", {.shape = reduce}},
    {"SparseReduceMaxSparse SparseReduceSumSparse", {.shape = reduce_to_sparse}},
    {"SparseTensorDenseMatMul",
     {.shape = times_dense,
      .text = Text::moved,
      .scratch = {1, {}, gpu::float32_sums},
      .library = Library::blas,
      .arithmetic = sparse_arithmetic}},
    {"SparseCross SparseCrossV2", {.shape = cross, .text = Text::joined}},
    {"SparseCrossHashed", {.shape = cross}},
    {"SerializeSparse", {.shape = always<3>, .text = Text::encoded}},
    {"SerializeManySparse", {.shape = serialize_many, .text = Text::encoded}},
    {"DeserializeManySparse DeserializeSparse", {.shape = deserialize}},
    {"DenseToDenseSetOperation", {.shape = set_operation<-1, -1>}},
    {"DenseToSparseSetOperation", {.shape = set_operation<-1, 3>}},
    {"SparseToSparseSetOperation", {.shape = set_operation<2, 5>, .text = Text::moved}},
    {"SetSize", {.shape = set_size}},
    {"SparseBincount", {.shape = sparse_bin_count}},
    {"RaggedBincount", {.shape = ragged_bin_count}},
    {"RaggedTensorToSparse", {.shape = ragged_to_sparse, .text = Text::moved}},
    {"RaggedTensorToTensor", {.shape = ragged_to_dense, .text = Text::moved}},
    {"RaggedGather", {.shape = ragged_gather, .text = Text::moved}},
    {"RaggedRange", {.shape = ragged_range}},
    {"RaggedTensorToVariant", {.shape = ragged_to_variant}},
    {"RaggedTensorFromVariant", {.shape = ragged_from_variant, .text = Text::moved}},
    {"RaggedTensorToVariantGradient", {.shape = described_by<2>, .text = Text::moved}},
    {"RaggedFillEmptyRows", {.shape = ragged_fill_empty_rows, .text = Text::moved}},
    {"RaggedCross", {.text = Text::moved}},
};

}  // namespace

std::span<const OpRow> sparse_ops() { return kSparseOps; }

}  // namespace graphplace::tf::ops
