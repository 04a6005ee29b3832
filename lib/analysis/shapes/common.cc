#include "analysis/shapes/common.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/shapes/folding.h"
#include "analysis/shapes/refinements.h"

namespace graphplace::shapes {

Dim size_attr(const Context& op, std::string_view name, Dim least) {
  const auto size = op.attr(name).integer();
  if (!size || *size < least) fail(fmt::format("its {} must be {} or more", name, least));
  return *size;
}

Shape sizes_in(const Context& op, int input, int count) {
  const auto shape = unify(op.shape_in(input), Shape::of_rank(count));
  if (!shape) {
    fail(
        fmt::format("input {} is {}, but must be [{}]", input, op.input(input).to_string(), count));
  }
  return *shape;
}

Dim dim_difference(Dim a, Dim b) {
  if (a < 0 || b < 0) return kUnknownDim;
  if (a < b) fail(fmt::format("it takes {} from an axis of {}", b, a));
  return a - b;
}

Dim dim_min(Dim a, Dim b) { return a < 0 || b < 0 ? kUnknownDim : std::min(a, b); }

Dim from_end(const Shape& shape, int place) {
  return place <= shape.rank() ? shape[shape.rank() - place] : kUnknownDim;
}

Shape without_last(const Shape& shape, int count) { return shape.slice(0, shape.rank() - count); }

Shape with_axis(const Shape& shape, int64_t axis, Dim size) {
  if (!shape.has_rank()) return {};
  const int at = normalized_axis(axis, shape.rank() + 1);
  return shape.slice(0, at) + Shape{size} + shape.slice(at);
}

Dim margins(const Context& op, int input, int axis) {
  return dim_sum(value_at(op, input, 2 * axis), value_at(op, input, 2 * axis + 1));
}

Shape padded(const Context& op, Shape shape, int input) {
  for (int i = 0; i < shape.rank(); ++i) shape[i] = dim_sum(shape[i], margins(op, input, i));
  return shape;
}

int channel_axis(const Context& op, int rank) { return op.is_channels_first() ? 1 : rank - 1; }

bool has_split_channels(const Context& op) {
  return op.attr("data_format").string() == "NCHW_VECT_C";
}

Shape binary(const Context& op) { return broadcast(op.input(0), op.input(1)); }

Shape all_alike(const Context& op) {
  Shape shape = op.input(0);
  for (int i = 1; i < op.input_count(); ++i) shape = require_same(shape, op.input(i));
  return shape;
}

std::vector<bool> reduced_axes(const Values& axes, int rank) {
  std::vector<bool> reduced(rank);
  for (const int64_t axis : axes) reduced[normalized_axis(axis, rank)] = true;
  return reduced;
}

Shape reduced_shape(const Shape& shape, const std::optional<Values>& axes, bool keep_dims) {
  if (!shape.has_rank()) return {};
  if (!axes) return keep_dims ? Shape::of_rank(shape.rank()) : Shape();
  const std::vector<bool> reduced = reduced_axes(*axes, shape.rank());
  std::vector<Dim> dims;
  for (int i = 0; i < shape.rank(); ++i) {
    if (!reduced[i] || keep_dims) dims.push_back(reduced[i] ? 1 : shape[i]);
  }
  return Shape(std::move(dims));
}

Shape gathered_by_tuples(const Context& op, const Shape& from) {
  const Shape indices = op.input_of_rank_at_least(1, 1);
  const Dim depth = from_end(indices, 1);
  if (depth == kUnknownDim || !from.has_rank()) return {};
  if (depth > from.rank())
    fail(
        fmt::format("indices {} have too many axes for {}", indices.to_string(), from.to_string()));
  return without_last(indices, 1) + from.slice(static_cast<int>(depth));
}

Shape checked_shape(const Attr& attr, Shape shape) {
  if (const auto size = shape.is_known() ? std::nullopt : attr.negative_size())
    fail(fmt::format("its shape has the negative size {}; only -1 stands for unknown", *size));
  return shape;
}

Shape shape_attribute(const Context& op) {
  const Attr attr = op.attr("shape");
  return checked_shape(attr, attr.shape());
}

Window slide(Window moves, std::string_view padding, Dim input, Dim window) {
  if (window == 0) fail("its window is empty");
  if (input == kUnknownDim) return moves;
  const Dim reach = dim_sum(dim_product(window - 1, moves.dilation), 1);

  if (padding == "SAME") {
    moves.output = input == 0 ? 0 : (input - 1) / moves.stride + 1;
    if (reach != kUnknownDim && input > 0) {
      const Dim total = std::max<Dim>(reach - (input - (moves.output - 1) * moves.stride), 0);
      moves.pad_before = total / 2;
      moves.pad_after = total - moves.pad_before;
    }
    return moves;
  }
  if (padding != "VALID" && padding != "EXPLICIT") {
    fail(fmt::format("its padding is '{}', not SAME, VALID or EXPLICIT", padding));
  }
  if (reach == kUnknownDim) return moves;
  const Dim padded = dim_sum(input, dim_sum(moves.pad_before, moves.pad_after));
  // TensorFlow rounds toward zero, so a window that is only a little too large gives no output.
  moves.output = padded >= reach ? (padded - reach) / moves.stride + 1
                                 : (padded - reach + moves.stride) / moves.stride;
  if (moves.output < 0)
    fail(fmt::format("a window of {} does not fit an axis of {}", reach, padded));
  return moves;
}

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
