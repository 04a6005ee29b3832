// Ops that make, describe, reshape and join tensors.
#include <fmt/core.h>

#include <algorithm>

#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

Shape constant(const Context& op) {
  const Attr value = op.attr("value");
  return checked_shape(value, value.tensor().shape());
}

Folded fold_constant(const Context& op, const Shape&) {
  if (op.typed().model().has_weights_elsewhere) return std::nullopt;
  return op.attr("value").tensor().integers(kMostFoldedValues);
}

Outputs ensure_shape(const Context& op) {
  TensorFacts facts = op.facts(0);
  facts.shape = require_same(facts.shape, shape_attribute(op));
  return {facts};
}

Outputs shapes_of_inputs(const Context& op) {
  Outputs outputs;
  outputs.reserve(op.output_count());
  for (int i = 0; i < op.output_count(); ++i) outputs.push_back(sizes_of(op.input(i)));
  return outputs;
}

Folded fold_size(const Context& op, const Shape&) {
  return Values{op.input(0).elements().value_or(kUnknownValue)};
}

Folded fold_rank(const Context& op, const Shape&) {
  return Values{op.input(0).has_rank() ? op.input(0).rank() : kUnknownValue};
}

Folded fold_fill(const Context& op, const Shape& shape) {
  return Values(shape.elements().value_or(0), op.scalar(1).value_or(kUnknownValue));
}

template <int64_t kValue>
Folded fold_like(const Context&, const Shape& shape) {
  return Values(shape.elements().value_or(0), kValue);
}

Dim product_of_positive(const Shape& shape) {
  Dim product = 1;
  for (const Dim dim : shape.dims()) product = dim_product(product, std::max<Dim>(dim, 1));
  return product;
}

Shape reshape(const Context& op) {
  Shape shape = op.shape_in(1);
  const auto elements = op.input(0).elements();
  if (!elements || !shape.has_rank()) return shape;
  const auto open = std::ranges::count(shape.dims(), kUnknownDim);
  Dim known = 1;
  for (const Dim dim : shape.dims()) known = dim_product(known, dim == kUnknownDim ? 1 : dim);
  if (open == 0 ? known != *elements : (known == 0 ? *elements : *elements % known) != 0) {
    fail(fmt::format("{} cannot be reshaped to {}", op.input(0).to_string(), shape.to_string()));
  }
  for (int i = 0; open == 1 && i < shape.rank(); ++i) {
    if (shape[i] != kUnknownDim) continue;
    if (known != 0) {
      shape[i] = *elements / known;
    } else if (op.known_values(1) && op.input(0).is_known()) {
      // For an empty batch, the kernel works out a -1 from the sizes that are not 0.
      shape[i] = product_of_positive(op.input(0)) / product_of_positive(shape);
    }
  }
  return shape;
}

Shape expand_dims(const Context& op) {
  const auto axis = op.scalar(1);
  if (axis) return with_axis(op.input(0), *axis, 1);
  return rank_only(op.input(0) + Shape{1});
}

Shape squeeze(const Context& op) {
  const Shape& input = op.input(0);
  const std::vector<int64_t> axes = op.attr("squeeze_dims").integers();
  if (!input.has_rank() || (axes.empty() && !input.is_known())) return {};
  const std::vector<bool> named = reduced_axes(axes, input.rank());
  std::vector<Dim> dims;
  for (int i = 0; i < input.rank(); ++i) {
    if (named[i] && input[i] != 1 && input[i] != kUnknownDim) {
      fail(fmt::format("axis {} of {} is not 1", i, input.to_string()));
    }
    if (axes.empty() ? input[i] != 1 : !named[i]) dims.push_back(input[i]);
  }
  return Shape(std::move(dims));
}

// The inputs from `first` up to `end`, joined along `axis` of the result.
Folded joined_values(const Context& op, int first, int end, const Shape& result, int64_t axis) {
  const auto rows = result.slice(0, normalized_axis(axis, result.rank())).elements();
  if (!rows || result.elements() == 0) return std::nullopt;
  Values joined;
  for (int64_t row = 0; row < *rows; ++row) {
    for (int i = first; i < end; ++i) {
      const TensorFacts& part = op.facts(i);
      const auto count = part.shape.elements();
      if (!count) return std::nullopt;
      const int64_t width = *count / *rows;
      for (int64_t k = row * width; k < (row + 1) * width; ++k) {
        joined.push_back(part.values ? (*part.values)[k] : kUnknownValue);
      }
    }
  }
  return joined;
}

Shape pack(const Context& op) {
  return with_axis(all_alike(op), op.integer_attr("axis"), op.input_count());
}

Folded fold_pack(const Context& op, const Shape& shape) {
  return joined_values(op, 0, op.input_count(), shape, op.integer_attr("axis"));
}

// Concat takes its axis first and ConcatV2 after the parts. A quantized part has three inputs.
template <bool kAxisFirst, int kInputsEach = 1>
Shape concat(const Context& op) {
  const int first = kAxisFirst ? 1 : 0, end = first + (op.input_count() - 1) / kInputsEach;
  const auto given_axis = op.scalar(kAxisFirst ? 0 : end);
  Shape result;
  for (int i = first; i < end && !result.has_rank(); ++i) result = op.input(i);
  if (!result.has_rank() || !given_axis) return rank_only(result);
  const int axis = normalized_axis(*given_axis, result.rank());
  Dim total = 0;
  for (int i = first; i < end; ++i) {
    const Shape part = op.input_of_rank(i, result.rank());
    total = dim_sum(total, part[axis]);
    for (int k = 0; k < result.rank(); ++k) {
      if (k != axis) result[k] = require_same(result, k, part, k, "dimensions beside the axis");
    }
  }
  result[axis] = total;
  return result;
}

template <bool kAxisFirst>
Folded fold_concat(const Context& op, const Shape& shape) {
  const int first = kAxisFirst ? 1 : 0, end = op.input_count() - (kAxisFirst ? 0 : 1);
  const auto axis = op.scalar(kAxisFirst ? 0 : end);
  return axis ? joined_values(op, first, end, shape, *axis) : std::nullopt;
}

Outputs concat_offset(const Context& op) {
  Outputs outputs;
  const auto given_axis = op.scalar(0);
  Dim offset = 0;
  for (int i = 1; i < op.input_count(); ++i) {
    outputs.push_back({op.input(i)});
    const Shape part = op.shape_in(i);
    if (!given_axis || !part.has_rank()) {
      offset = kUnknownDim;
      continue;
    }
    const int axis = normalized_axis(*given_axis, part.rank());
    Values start(part.rank(), 0);
    start[axis] = offset == kUnknownDim ? kUnknownValue : offset;
    outputs.back().values = start;
    offset = dim_sum(offset, part[axis]);
  }
  return outputs;
}

Shape one_hot(const Context& op) {
  return with_axis(op.input(0), op.integer_attr("axis"), op.size_in(1));
}

Folded fold_one_hot(const Context& op, const Shape& shape) {
  if (!op.facts(0).values) return std::nullopt;
  const int axis = normalized_axis(op.integer_attr("axis"), shape.rank());
  return tabulate(shape, [&](Index index) {
    const int64_t position = index[axis];
    index.erase(index.begin() + axis);
    const Scalar hot = element(op.facts(0), index);
    return hot == kUnknownValue ? hot : value_at(op, hot == position ? 2 : 3, 0);
  });
}

// A wider type takes up the last axis, and a narrower one adds it.
Shape bitcast(const Context& op) {
  const auto from = element_bytes(op.attr("T").type().dtype), to = element_bytes(op.output_dtype());
  if (!from || !to) return {};
  if (*from == *to) return op.input(0);
  if (*from > *to) return op.input(0) + Shape{*from / *to};
  const Shape input = op.input_of_rank_at_least(0, 1);
  if (input.has_rank()) {
    require_same(input, input.rank() - 1, {*to / *from}, 0, "last axis and the ratio of widths");
  }
  return without_last(input, 1);
}

Shape unravel_index(const Context& op) { return op.input_of_rank(1, 1) + op.input(0); }

Shape fingerprint(const Context& op) { return {rows_of(op.input_of_rank_at_least(0, 1)), 8}; }

void concatenated_ranges(const Context& op, TensorFacts& output) {
  IndexRange all{0, 0};
  for (int i = 0; i + 1 < op.input_count(); ++i) {
    const auto& part = op.facts(i).ranges;
    const IndexRange range = part.size() == 1 ? part[0] : IndexRange();
    all = {std::max(all.covered, range.covered), join(all.limit, range.limit, JoinMode::bounds)};
  }
  if (all != IndexRange()) output.ranges = {all};
}

Task describe_concat(const NodeView& op) {
  const Shape whole = op.output();
  const int axis_input = op.is("Concat") ? 0 : op.is("ConcatV2") ? op.input_count() - 1 : -1;
  std::vector<Shape> shapes;
  for (int i = 0; i < op.input_count(); ++i) {
    if (i != axis_input) shapes.push_back(op.shaped.input_shape(op.node, i));
  }
  return pieces(Family::concat, op.moved_result(), whole,
                axis_input < 0 ? axis_attribute(op, whole) : op.axis(axis_input, whole.rank()),
                shapes);
}

constexpr Op kReshapes = {.traits = kMovesElements,
                          .fold = same_values,
                          .refine = same_range,
                          .counter = OnCounter::linear,
                          .view = views_first,
                          .text = Text::moved,
                          .reach = Reach::as_shapes_show};
constexpr Op kJoins = kMovesData.with(
    {.traits = kMovesElements, .counter = OnCounter::linear, .kernel = describe_concat});
constexpr Op kFillsLike = kUnary.with({.traffic = Traffic::ignores_first, .kernel = describe_fill});

constexpr OpRow kArrayOps[] = {
    {"Const HostConst", {.role = Role::constant, .shape = constant, .fold = fold_constant}},
    {"ImmutableConst ParallelConcat", {.shape = shape_attribute}},
    {"EnsureShape", kMovesData.with({.shape = ensure_shape, .view = views_first})},
    {"Shape ShapeN", {.role = Role::metadata, .shape = shapes_of_inputs}},
    {"Size", {.role = Role::metadata, .shape = scalar_output, .fold = fold_size}},
    {"Rank", {.role = Role::metadata, .shape = scalar_output, .fold = fold_rank}},
    {"Timestamp", {.shape = scalar_output}},
    {"DebugNanCount", {.shape = always<1>}},
    {"Empty", {.shape = described_by<0>, .reach = Reach::as_shapes_show}},
    {"Fill",
     kMovesData.with({.shape = described_by<0>, .fold = fold_fill, .kernel = describe_fill})},
    {"ZerosLike", kFillsLike.with({.fold = fold_like<0>,
                                   .refine = summed_lists,
                                   .container = ContainerAction::zeros,
                                   .text = Text::moved})},
    {"OnesLike", kFillsLike.with({.fold = fold_like<1>})},
    {"Reshape", kReshapes.with({.shape = reshape})},
    {"QuantizedReshape", {.shape = then_scalars<reshape>}},
    {"ExpandDims", kReshapes.with({.shape = expand_dims})},
    {"Squeeze", kReshapes.with({.shape = squeeze})},
    {"Pack", kJoins.with({.shape = pack, .fold = fold_pack, .view = views_if_same_size})},
    {"Concat", kMovesData.with(
                   {.shape = concat<true>, .fold = fold_concat<true>, .kernel = describe_concat})},
    {"ConcatV2",
     kJoins.with(
         {.shape = concat<false>, .fold = fold_concat<false>, .refine = concatenated_ranges})},
    {"QuantizedConcat", {.shape = then_scalars<concat<true, 3>>}},
    {"QuantizedConcatV2", {.shape = then_scalars<concat<false, 3>>}},
    {"ConcatOffset", {.shape = concat_offset}},
    {"OneHot", kMovesData.with({.shape = one_hot, .fold = fold_one_hot, .kernel = describe_fill})},
    {"Bitcast", {.shape = bitcast, .view = views_first, .reach = Reach::as_shapes_show}},
    {"UnravelIndex", {.shape = unravel_index}},
    {"Fingerprint", {.shape = fingerprint, .reach = Reach::all_but_first_axis}},
};

}  // namespace

std::span<const OpRow> array_ops() { return kArrayOps; }

}  // namespace graphplace::tf::ops
