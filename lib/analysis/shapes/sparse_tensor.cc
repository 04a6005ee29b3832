#include "analysis/shapes/sparse_tensor.h"

#include "analysis/shapes/refinements.h"

namespace graphplace::shapes {

SparseTensor SparseTensor::read(const Context& op, int indices, int dense_shape) {
  const Shape matrix = op.input_of_rank(indices, 2);
  const Shape dense = op.shape_in(dense_shape);
  const bool tells_rank = !dense.has_rank() && matrix[1] >= 0 && matrix[1] <= Shape::kMaxRank;
  return {matrix[0], tells_rank ? Shape::of_rank(static_cast<int>(matrix[1])) : dense};
}

TensorFacts SparseTensor::indices() const {
  TensorFacts facts{{count, dense.has_rank() ? dense.rank() : kUnknownDim}};
  for (const Dim size : dense.dims()) facts.ranges.push_back({0, size});
  return facts;
}

TensorFacts row_splits(Dim rows, Dim longest_row) {
  return {.shape = {dim_sum(rows, 1)}, .longest_row = longest_row};
}

void fill_sparse_part(const Context& op, const SparsePart& part, int slot, TensorFacts& output) {
  using Role = SparsePart::Role;
  const Dim batch = op.batch(slot);
  const Dim each = op.values_per_example(part.name);
  const Shape& declared = output.shape;
  if (part.role == Role::row_splits || part.role == Role::inner_splits) {
    // An example has no more inner rows than values.
    const Dim rows = part.role == Role::row_splits ? batch : op.at_most(dim_product(batch, each));
    if (rows_of(declared) == kUnknownDim) output = row_splits(rows, each);
    return;
  }
  // Unless the graph says otherwise, each example is a vector.
  const int rank_axis = part.role == Role::indices ? 1 : 0;
  const Dim stated = rows_of(declared.slice(rank_axis));
  Shape dense =
      Shape::of_rank(stated > 0 && stated <= Shape::kMaxRank ? static_cast<int>(stated) : 2);
  dense[0] = batch;
  const Dim count = rows_of(declared) == kUnknownDim ? dim_product(batch, each) : declared[0];
  if (part.role == Role::values)
    output.shape = Shape{count} + (declared.has_rank() ? declared.slice(1) : Shape::scalar());
  if (part.role == Role::value_rows) output = {.shape = {count}, .ranges = {{0, batch}}};
  if (part.role == Role::indices) output = SparseTensor{count, dense}.indices();
  if (part.role != Role::dense_shape) return;
  output = sizes_of(dense);
  if (op.input_count() > 0 && op.input_dtype(0) == DType::int64 && op.known_values(0))
    output = op.facts(0);
}

}  // namespace graphplace::shapes
