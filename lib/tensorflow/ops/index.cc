// Ops that go by indices: searching, partitioning, stitching, scattering and segments.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

// A sharded lookup stitches by the parts of one range, which together hold all of it.
Dim reach_of_parts(const Context& op, int parts) {
  const Graph& graph = op.typed().graph();
  const NodeId source = op.source(0).node;
  if (graph.op(source) != "DynamicPartition" || op.typed().output_count(source) != parts ||
      graph.data_inputs(source).empty()) {
    return kUnknownDim;
  }
  for (int i = 0; i < parts; ++i) {
    if (op.source(i) != Port{source, i}) return kUnknownDim;
  }
  return reach_of(Context(op.state(), source), 0);
}

// Gradients of reductions use it to put a 1 at each reduced axis of a shape.
Shape dynamic_stitch(const Context& op) {
  const int parts = op.input_count() / 2;
  Dim rows = 0;
  Shape row;
  for (int i = 0; i < parts; ++i) {
    if (op.input(i).has_rank())
      row = require_same(row, op.input(parts + i).slice(op.input(i).rank()));
    for (const int64_t index : op.known_values(i).value_or(Values())) {
      if (index < 0) fail(fmt::format("{} is not an index", index));
    }
    rows = join(rows, reach_of(op, i), JoinMode::bounds);
  }
  return Shape{rows == kUnknownDim ? reach_of_parts(op, parts) : rows} + row;
}

Folded fold_dynamic_stitch(const Context& op, const Shape& shape) {
  if (shape.rank() != 1) return std::nullopt;
  const int parts = op.input_count() / 2;
  Values stitched(shape[0], kUnknownValue);
  for (int i = 0; i < parts; ++i) {
    const Folded indices = op.known_values(i);
    if (!indices) return std::nullopt;
    const Folded& data = op.facts(parts + i).values;
    for (size_t k = 0; k < indices->size(); ++k) {
      stitched[(*indices)[k]] = data && k < data->size() ? (*data)[k] : kUnknownValue;
    }
  }
  return stitched;
}

Outputs dynamic_partition(const Context& op) {
  if (!op.input(1).has_rank()) return {};
  const Dim all = elements_of(op.input(1));
  TensorFacts part{Shape{op.output_count() == 1 ? all : op.at_most(all)} +
                   op.input(0).slice(op.input(1).rank())};
  if (op.facts(0).ranges.size() == 1) part.ranges = {{0, op.facts(0).ranges[0].limit}};
  return Outputs(op.output_count(), part);
}

Outputs where(const Context& op) {
  const Shape& mask = op.input(0);
  TensorFacts found{
      {op.at_most(elements_of(op.input(0))), mask.has_rank() ? mask.rank() : kUnknownDim}};
  for (const Dim size : mask.dims()) found.ranges.push_back({0, size});
  if (const auto values = op.known_values(0); values && !op.facts(0).is_bound)
    found.shape[0] = std::ssize(*values) - std::ranges::count(*values, 0);
  return {found};
}

// If the node's output picks rows of a variable, it has no more distinct values than those.
Dim rows_indexed_by(const Context& op) {
  const Graph& graph = op.typed().graph();
  Dim rows = kUnknownDim;
  for (const Use& use : graph.uses(op.node())) {
    const NodeId reader = use.consumer;
    const std::string_view name = graph.op(reader);
    const bool picks_rows = is_optimizer_op(name) || name == "ResourceGather" ||
                            (mentions(name, "Scatter") && !mentions(name, "Nd"));
    if (use.slot != 0 || !picks_rows || op.typed().attr(reader, "batch_dims").integer() > 0 ||
        op.typed().input_name(reader, use.input) != "indices") {
      continue;
    }
    const NodeId table = graph.behind_identities(graph.data_inputs(reader)[0]).node;
    if (graph.is_variable(table)) rows = tighter(rows, rows_of(graph.attr(table, "shape").shape()));
  }
  return rows;
}

Outputs unique(const Context& op) {
  const Shape input = op.input_of_rank(0, 1);
  const IndexRange range = op.facts(0).ranges.size() == 1 ? op.facts(0).ranges[0] : IndexRange();
  const Dim limit = tighter(range.limit, rows_indexed_by(op));
  const Dim count =
      op.between(std::max<Dim>(range.covered, input[0] > 0 ? 1 : 0), tighter(input[0], limit));
  return {{.shape = {count}, .ranges = {{range.covered, limit}}},
          {.shape = input, .ranges = {{range.covered, count}}},
          {{count}}};
}

Outputs unique_along_axis(const Context& op) {
  const auto axes = op.known_values(1);
  Shape shape = op.input(0);
  if (!axes || !shape.has_rank()) return {{rank_only(shape)}, {{kUnknownDim}}, {{kUnknownDim}}};
  if (axes->empty()) return unique(op);
  Dim& size = shape[normalized_axis(axes->front(), shape.rank())];
  const Dim all = std::exchange(size, op.at_most(size));
  return {{shape}, {{all}}, {{size}}};
}

// The gradient of Prod finds the axes that it did not reduce.
Outputs list_difference(const Context& op) {
  const auto all = op.known_values(0), removed = op.known_values(1);
  if (!all || !removed) return Outputs(2, {{op.at_most(op.input_of_rank(0, 1)[0])}});
  Values kept, places;
  for (size_t i = 0; i < all->size(); ++i) {
    if (std::ranges::count(*removed, (*all)[i]) > 0) continue;
    kept.push_back((*all)[i]);
    places.push_back(static_cast<int64_t>(i));
  }
  const Shape shape = {static_cast<Dim>(kept.size())};
  return {{shape, kept}, {shape, places}};
}

Shape unsorted_segments(const Context& op) {
  if (!op.input(1).has_rank()) return {};
  if (op.input(0).rank() > 0 && op.input(1).rank() > 0)
    require_same(op.input(0), 0, op.input(1), 0, "numbers of rows and ids");
  return Shape{op.size_in(2)} + op.input(0).slice(op.input(1).rank());
}

template <int kSegmentIds>
Shape sorted_segments(const Context& op) {
  return Shape{reach_of(op, kSegmentIds)} + op.input(0).slice(1);
}

Shape counted_segments(const Context& op) { return Shape{op.size_in(3)} + op.input(0).slice(1); }

Outputs sparse_segment_gradient(const Context& op) {
  const Dim rows = op.at_most(tighter(elements_of(op.input(1)), op.size_in(3)));
  return {{Shape{rows} + op.input(0).slice(1)}, {{rows}}};
}

Task describe_segment_sum(const NodeView& op) {
  using enum SegmentSum::Divisor;
  const auto divisor = mentions(op.op(), "Mean")    ? count
                       : mentions(op.op(), "SqrtN") ? root_of_count
                                                    : one;
  const Shape table = of_rank(op.input(0), 1);
  return {{.family = Family::segment_sum,
           .element = op.floating(0),
           .segment_sum = {table[0], count_of(table.slice(1)), count_of(op.input(1)),
                           of_rank(op.output(), 1)[0], op.op().starts_with("Sparse"), divisor}}};
}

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

constexpr Op kScattersInto = {.shape = same_as_input, .overwrites = Overwrites::first};
constexpr Op kSparseSegments = {.scratch = {2, {}, gpu::segment_offsets},
                                .traffic = Traffic::picks_segments,
                                .kernel = describe_segment_sum};

constexpr OpRow kIndexOps[] = {
    {"DynamicStitch", kMovesData.with({.shape = dynamic_stitch, .fold = fold_dynamic_stitch})},
    {"ParallelDynamicStitch",
     {.shape = dynamic_stitch, .fold = fold_dynamic_stitch, .reach = Reach::as_shapes_show}},
    {"DynamicPartition",
     kMovesData.with({.shape = dynamic_partition, .scratch = {2, {}, gpu::partition}})},
    {"Where", {.shape = where, .reach = Reach::as_shapes_show}},
    {"Unique UniqueWithCounts",
     {.shape = unique, .text = Text::moved, .scratch = {1, {}, gpu::unique}}},
    {"UniqueV2 UniqueWithCountsV2", {.shape = unique_along_axis}},
    {"ListDiff", {.shape = list_difference}},
    {"SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2 UnsortedSegmentJoin UnsortedSegmentMax "
     "UnsortedSegmentMin UnsortedSegmentProd",
     {.shape = unsorted_segments}},
    {"UnsortedSegmentSum", {.shape = unsorted_segments, .kernel = describe_sum_into_zeros<0, 1>}},
    {"SegmentMax SegmentMin SegmentProd", {.shape = sorted_segments<1>}},
    {"SegmentMean SegmentSum", {.shape = sorted_segments<1>, .kernel = describe_segment_sum}},
    {"SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum",
     kSparseSegments.with({.shape = sorted_segments<2>})},
    {"SparseSegmentMeanGrad SparseSegmentSqrtNGrad SparseSegmentSumGrad",
     {.shape = counted_segments,
      .scratch = {3, {}, gpu::sparse_segment_gradient},
      .kernel = describe_sum_into_zeros<0, 1>}},
    {"SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments "
     "SparseSegmentSumWithNumSegments",
     kSparseSegments.with({.shape = counted_segments})},
    {"SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2 SparseSegmentSumGradV2",
     {.shape = sparse_segment_gradient,
      .scratch = {3, {}, gpu::sparse_segment_gradient},
      .traffic = Traffic::picks_segments}},
    {"InplaceAdd InplaceSub InplaceUpdate", {.shape = same_as_input, .view = views_first}},
    {"ScatterNdNonAliasingAdd",
     kScattersInto.with({.kernel = describe_tensor_scatter<Optimizer::add>})},
    {"TensorScatterMax",
     kScattersInto.with({.kernel = describe_tensor_scatter<Optimizer::maximum>})},
    {"TensorScatterMin",
     kScattersInto.with({.kernel = describe_tensor_scatter<Optimizer::minimum>})},
    {"TensorScatterSub",
     kScattersInto.with({.kernel = describe_tensor_scatter<Optimizer::subtract>})},
    {"TensorStridedSliceUpdate", kScattersInto},
    {"TensorScatterAdd", kScattersInto.with({.fold = fold_tensor_scatter<apply<add>>,
                                             .kernel = describe_tensor_scatter<Optimizer::add>})},
    {"TensorScatterUpdate",
     kScattersInto.with({.fold = fold_tensor_scatter<replace>,
                         .kernel = describe_tensor_scatter<Optimizer::assign>})},
    {"ScatterNd",
     {.shape = described_by<2>,
      .fold = fold_scatter_nd,
      .kernel = describe_sum_into_zeros<1, 0, true>,
      .reach = Reach::as_shapes_show}},
    {"SparseToDense", kMovesData.with({.shape = described_by<1>, .fold = fold_sparse_to_dense})},
};

}  // namespace

std::span<const OpRow> index_ops() { return kIndexOps; }

}  // namespace graphplace::tf::ops
