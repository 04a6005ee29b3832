// Ops that write parts into a copy of a tensor.
#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

Scalar replace(Scalar, Scalar update) { return update; }

// Each `depth` entries of `indices` point to a slice of `values`, which the next updates change.
Folded scattered(Folded values, const Shape& shape, const Folded& indices, Dim depth,
                 const Folded& updates, Scalar (*combine)(Scalar, Scalar)) {
  if (!values || !indices || !updates || depth < 1 || depth > shape.rank()) return std::nullopt;
  const int rank = static_cast<int>(depth);
  const auto rows = static_cast<int64_t>(indices->size()) / depth;
  const auto width = shape.slice(rank).elements();
  if (values->empty() || !width) return values;
  if (static_cast<int64_t>(updates->size()) != rows * *width) return std::nullopt;
  for (int64_t row = 0; row < rows; ++row) {
    const auto first = indices->begin() + row * depth;
    const auto offset = offset_of(shape.slice(0, rank), Index(first, first + depth));
    if (!offset) return std::nullopt;
    for (int64_t k = 0; k < *width; ++k) {
      Scalar& value = (*values)[*offset * *width + k];
      value = combine(value, (*updates)[row * *width + k]);
    }
  }
  return values;
}

// A vector of indices has one entry for each slice.
Dim index_depth(const Shape& indices) { return indices.rank() > 1 ? from_end(indices, 1) : 1; }

template <Scalar (*kCombine)(Scalar, Scalar)>
Folded fold_tensor_scatter(const Context& op, const Shape& shape) {
  return scattered(op.facts(0).values, shape, op.facts(1).values, index_depth(op.input(1)),
                   op.facts(2).values, kCombine);
}

Folded fold_scatter_nd(const Context& op, const Shape& shape) {
  return scattered(Values(shape.elements().value_or(0), 0), shape, op.facts(0).values,
                   index_depth(op.input(0)), op.facts(1).values, apply<add>);
}

Folded fold_sparse_to_dense(const Context& op, const Shape& shape) {
  const Shape& indices = op.input(0);
  // One value may serve every index.
  const Folded updates = tabulate(indices.slice(0, 1), [&](const Index& index) {
    return broadcast_element(op.facts(2), index);
  });
  return scattered(Values(shape.elements().value_or(0), value_at(op, 3, 0)), shape,
                   op.facts(0).values, index_depth(indices), updates, replace);
}

constexpr OpRow kScatterOps[] = {
    {"InplaceAdd InplaceSub InplaceUpdate ScatterNdNonAliasingAdd TensorScatterMax "
     "TensorScatterMin TensorScatterSub TensorStridedSliceUpdate",
     {.shape = same_as_input}},
    {"TensorScatterAdd", {.shape = same_as_input, .fold = fold_tensor_scatter<apply<add>>}},
    {"TensorScatterUpdate", {.shape = same_as_input, .fold = fold_tensor_scatter<replace>}},
    {"ScatterNd",
     {.shape = described_by<2>,
      .fold = fold_scatter_nd,
      .kernel = describe_sum_into_zeros<1, 0, true>,
      .reach = Reach::as_shapes_show}},
    {"SparseToDense", kMovesData.with({.shape = described_by<1>, .fold = fold_sparse_to_dense})},
};

}  // namespace

std::span<const OpRow> scatter_ops() { return kScatterOps; }

}  // namespace graphplace::tf::ops
