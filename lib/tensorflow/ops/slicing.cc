// Ops that take parts out of a tensor.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/shapes/common.h"
#include "analysis/shapes/folding.h"
#include "tensorflow/ops/families.h"
#include "tensorflow/ops/strided_slice.h"

namespace graphplace::shapes {
namespace {

// Applies one span to each axis.
Folded take(const TensorFacts& tensor, const std::vector<Span>& spans) {
  if (!tensor.values) return std::nullopt;
  std::vector<Dim> counts;
  for (const Span& span : spans) {
    if (span.start == kUnknownValue) return std::nullopt;
    counts.push_back(span.count);
  }
  return rearranged(tensor, Shape(std::move(counts)), [&](int axis, int64_t position) {
    return spans[axis].start + position * spans[axis].stride;
  });
}

std::vector<Span> slice_spans(const Context& op, const Shape& input) {
  std::vector<Span> spans;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t start = value_at(op, 1, axis), size = value_at(op, 2, axis);
    const bool bounded = start != kUnknownValue && input[axis] != kUnknownDim;
    if (bounded && (start < 0 || start > input[axis] || size > input[axis] - start)) {
      fail(fmt::format("the slice runs outside axis {} of {}", axis, input.to_string()));
    }
    spans.push_back({start, size >= 0               ? size
                            : size == -1 && bounded ? input[axis] - start
                                                    : kUnknownDim});
  }
  return spans;
}

Shape slice(const Context& op) {
  const Shape sizes = op.shape_in(2);
  Shape shape = sizes.has_rank() ? op.input_of_rank(0, sizes.rank()) : op.input(0);
  const std::vector<Span> spans = slice_spans(op, shape);
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = spans[axis].count;
  return shape;
}

Folded fold_slice(const Context& op, const Shape&) {
  return take(op.facts(0), slice_spans(op, op.input(0)));
}

Slicing strided_slicing(const Context& op) {
  return slice_by_strides(op.typed(), op.node(), op.input(0), op.input_of_rank(1, 1)[0],
                          [&](int input, int entry) { return value_at(op, input, entry); });
}

Shape strided_slice(const Context& op) { return strided_slicing(op).shape; }

Folded fold_strided_slice(const Context& op, const Shape&) {
  return take(op.facts(0), strided_slicing(op).spans);
}

Shape gathered(const Shape& table, const Shape& indices, std::optional<int64_t> given_axis,
               int64_t batch_dims) {
  if (!table.has_rank() || !indices.has_rank() || !given_axis) return {};
  const int axis = normalized_axis(*given_axis, table.rank());
  const int64_t batch = batch_dims < 0 ? batch_dims + indices.rank() : batch_dims;
  if (batch < 0 || batch > indices.rank()) {
    fail(fmt::format("indices {} cannot have batch_dims={}", indices.to_string(), batch_dims));
  }
  return table.slice(0, axis) + indices.slice(static_cast<int>(batch)) + table.slice(axis + 1);
}

Shape gather(const Context& op) {
  return gathered(op.input(0), op.input(1), op.input_count() > 2 ? op.scalar(2) : 0,
                  op.integer_attr("batch_dims"));
}

Shape resource_gather(const Context& op) {
  const int64_t batch_dims = op.integer_attr("batch_dims");
  return gathered(op.variable_shape(), op.input(1), batch_dims, batch_dims);
}

Folded fold_gather(const Context& op, const Shape& shape) {
  const TensorFacts &table = op.facts(0), &indices = op.facts(1);
  const auto given_axis = op.input_count() > 2 ? op.scalar(2) : 0;
  if (!table.values || !indices.values || !given_axis || op.integer_attr("batch_dims") != 0) {
    return std::nullopt;
  }
  const int axis = normalized_axis(*given_axis, table.shape.rank());
  return tabulate(shape, [&](Index index) {
    const auto first = index.begin() + axis, end = first + indices.shape.rank();
    const Scalar picked = element(indices, Index(first, end));
    index.insert(index.erase(first, end), picked);
    return element(table, index);
  });
}

Shape gather_nd(const Context& op) { return gathered_by_tuples(op, op.input(0)); }

Folded fold_gather_nd(const Context& op, const Shape& shape) {
  const TensorFacts& indices = op.facts(1);
  if (!op.facts(0).values || !indices.values) return std::nullopt;
  return tabulate(shape, [&](const Index& index) {
    const auto inner = index.begin() + indices.shape.rank() - 1;
    Index entry(index.begin(), inner), source;
    for (entry.push_back(0); entry.back() < from_end(indices.shape, 1); ++entry.back()) {
      source.push_back(element(indices, entry));
    }
    source.insert(source.end(), inner, index.end());
    return element(op.facts(0), source);
  });
}

// Cuts a tensor along an axis into pieces of the given sizes.
Outputs pieces(const TensorFacts& whole, int axis, const std::vector<Dim>& sizes) {
  Outputs outputs;
  Dim start = 0;
  for (const Dim size : sizes) {
    TensorFacts piece = {whole.shape};
    piece.shape[axis] = size;
    const Dim end = dim_sum(start, size);
    if (end != kUnknownDim) {
      piece.values = rearranged(whole, piece.shape, [&](int along, int64_t position) {
        return along == axis ? start + position : position;
      });
    }
    outputs.push_back(std::move(piece));
    start = end;
  }
  require_same(whole.shape, axis, {start}, 0, "axis and the sum of its pieces");
  return outputs;
}

Outputs split_evenly(const Context& op) {
  const Shape& input = op.input(1);
  const auto given_axis = op.scalar(0);
  if (!input.has_rank() || !given_axis) return Outputs(op.output_count(), {rank_only(input)});
  const int axis = normalized_axis(*given_axis, input.rank());
  const Dim size = exact_quotient(input[axis], op.output_count());
  return pieces(op.facts(1), axis, std::vector<Dim>(op.output_count(), size));
}

Outputs split_unevenly(const Context& op) {
  const Shape& input = op.input(0);
  const auto given_axis = op.scalar(2);
  if (!input.has_rank() || !given_axis) return Outputs(op.output_count(), {rank_only(input)});
  const int axis = normalized_axis(*given_axis, input.rank());
  Dim named = 0;
  for (int i = 0; i < op.output_count(); ++i) {
    if (value_at(op, 1, i) != -1) named = dim_sum(named, value_at(op, 1, i));
  }
  std::vector<Dim> sizes(op.output_count());
  for (int i = 0; i < op.output_count(); ++i) {
    const int64_t size = value_at(op, 1, i);
    sizes[i] = size == -1 ? dim_difference(input[axis], named) : std::max(size, kUnknownDim);
  }
  if (!op.facts(1).is_bound && std::count(sizes.begin(), sizes.end(), kUnknownDim) == 0)
    return pieces(op.facts(0), axis, sizes);
  // A piece that takes the rest, or whose size is open, may be all of it.
  Outputs outputs(op.output_count(), {input});
  for (int i = 0; i < op.output_count(); ++i)
    outputs[i].shape[axis] = value_at(op, 1, i) < 0 ? op.at_most(input[axis]) : sizes[i];
  return outputs;
}

Outputs unpack(const Context& op) {
  const Shape& input = op.input(0);
  if (!input.has_rank()) return {};
  const int axis = normalized_axis(op.integer_attr("axis"), input.rank());
  require_same(input, axis, {op.output_count()}, 0, "axis and the number of outputs");
  Outputs outputs = pieces(op.facts(0), axis, std::vector<Dim>(op.output_count(), 1));
  for (TensorFacts& output : outputs) output.shape = input.slice(0, axis) + input.slice(axis + 1);
  return outputs;
}

constexpr Rule kSlicingRules[] = {
    {"Slice", slice, fold_slice},
    {"StridedSlice", strided_slice, fold_strided_slice},
    {"StridedSliceGrad", described_by<0>},
    {"Gather GatherV2", gather, fold_gather},
    {"ResourceGather", resource_gather},
    {"GatherNd", gather_nd, fold_gather_nd},
    {"Split", split_evenly},
    {"SplitV", split_unevenly},
    {"Unpack", unpack},
};

}  // namespace

std::span<const Rule> slicing_rules() { return kSlicingRules; }

}  // namespace graphplace::shapes
