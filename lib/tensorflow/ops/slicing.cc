// Ops that take parts out of a tensor.
#include <fmt/core.h>

#include <algorithm>

#include "tensorflow/ops/family.h"
#include "tensorflow/ops/strided_slice.h"

namespace graphplace::tf::ops {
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
  if (!op.facts(1).is_bound && std::ranges::count(sizes, kUnknownDim) == 0)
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

// indices[:, k]
void sliced_ranges(const Context& op, TensorFacts& output) {
  const std::vector<IndexRange>& ranges = op.facts(0).ranges;
  output.longest_row = op.facts(0).longest_row;
  if (ranges.size() <= 1) return part_of_range(op, output);
  const auto begin = op.known_values(1);
  if (!begin || begin->size() != 2 || op.integer_attr("shrink_axis_mask") != 2 ||
      op.integer_attr("new_axis_mask") != 0 || static_cast<uint64_t>((*begin)[1]) >= ranges.size())
    return;
  output.ranges = {ranges[(*begin)[1]]};
  if ((op.integer_attr("begin_mask") & op.integer_attr("end_mask") & 1) == 0 ||
      op.known_values(3) != Values{1, 1})
    output.ranges[0].covered = 0;
}

void gathered_ranges(const Context& op, TensorFacts& output) {
  if (op.input_count() > 2 && op.scalar(2) != 0) return;
  if (op.facts(0).ranges.size() == 1 || output.shape.rank() == 2)
    output.ranges = op.facts(0).ranges;
  for (IndexRange& range : output.ranges) range.covered = 0;
}

// A slice grows as its start shrinks.
void widest_slice(const Context& op, std::vector<TensorFacts>& inputs) {
  const Shape& whole = op.input(0);
  widen(op, inputs, 1, [](size_t, int64_t) { return 0; });
  widen(op, inputs, 2, [&](size_t i, int64_t size) {
    const bool is_short =
        static_cast<int>(i) < whole.rank() && size >= 0 && size < whole[static_cast<int>(i)];
    return is_short ? size : -1;
  });
}

void widest_strided_slice(const Context& op, std::vector<TensorFacts>& inputs) {
  const auto is_backwards = [&](size_t i) { return value_at(op, 3, i) < 0; };
  const auto takes_one = [&](size_t i) {
    return i < 63 && (op.integer_attr("shrink_axis_mask") >> i & 1) != 0;
  };
  widen(op, inputs, 1, [&](size_t i, int64_t) {
    return takes_one(i) ? kUnknownValue : is_backwards(i) ? INT64_MAX : 0;
  });
  widen(op, inputs, 2, [&](size_t i, int64_t end) {
    return takes_one(i) ? end : is_backwards(i) ? -INT64_MAX : end > 0 ? end : INT64_MAX;
  });
}

// A piece is a view if it is everything, or a run of whole rows that start at aligned addresses.
bool takes_aligned_rows(const ShapedGraph& shaped, Port piece, Port whole) {
  const TypedGraph& typed = shaped.typed;
  const std::string_view op = shaped.graph().op(piece.node);
  const auto inputs = shaped.graph().data_inputs(piece.node);
  const Shape &from = shaped.shape(whole), &to = shaped.shape(piece);
  if (from.rank() == 0 || !from.elements() || !to.elements()) return false;
  const auto values = [&](size_t input) {
    return input < inputs.size()
               ? shaped.facts(inputs[input]).values.value_or(Values{kUnknownValue})
               : Values();
  };
  const Values strides = op == "StridedSlice" ? values(3) : Values();
  if (std::ranges::any_of(strides, [](int64_t stride) { return stride != 1; })) return false;
  if (from.elements() == to.elements()) return true;

  bool takes_rows = to.rank() == from.rank() && to.slice(1) == from.slice(1);
  if (op == "Unpack")
    takes_rows = typed.attr(piece.node, "axis").integer().value_or(0) % from.rank() == 0;
  if (op == "StridedSlice") {
    // Axes of 1 may come and go, so the sizes alone do not tell which axis was cut.
    const auto mask = [&](std::string_view name) {
      return typed.attr(piece.node, name).integer().value_or(0);
    };
    const int added = std::countr_one(static_cast<uint64_t>(mask("new_axis_mask")));
    const bool drops_first = added < 62 && (mask("shrink_axis_mask") >> added & 1) != 0;
    takes_rows = to.slice(added + (drops_first ? 0 : 1)).elements() == from.slice(1).elements();
  }
  constexpr int64_t kAlignment = 64;
  const DType dtype = typed.type(whole).dtype;
  const auto row =
      from.rank() == 1 && op != "Unpack" ? to.bytes(dtype) : from.slice(1).bytes(dtype);
  const Values start = from.rank() == 1 && op.ends_with("Slice") ? values(1) : Values{0};
  return takes_rows && row.value_or(1) % kAlignment == 0 && start.size() == 1 &&
         checked_product(start[0], element_bytes(dtype)).value_or(1) % kAlignment == 0;
}

std::optional<int> views_rows(const ShapedGraph& shaped, Port output) {
  const auto inputs = shaped.graph().data_inputs(output.node);
  const int whole =
      shaped.graph().op(output.node) == "Split" ? static_cast<int>(inputs.size()) - 1 : 0;
  return takes_aligned_rows(shaped, output, inputs[whole]) ? std::optional(whole) : std::nullopt;
}

Task describe_slice(const NodeView& op) {
  WalkBuilder walk = through_input(op);
  const Shape result = op.output();
  for (int axis = 0; axis < result.rank(); ++axis) {
    walk.start(axis, op.value_at(1, axis)).go(result[axis], axis);
  }
  return walk.gathers();
}

Task describe_strided_slice(const NodeView& op) {
  const bool is_gradient = op.is("StridedSliceGrad");
  const Shape whole = is_gradient ? op.output() : op.input(0);
  const Slicing slicing =
      slice_by_strides(op.shaped.typed, op.node, whole, count_of(op.input(1)),
                       [&](int input, int entry) { return op.value_at(input, entry); });
  NodeView::usable(slicing.shape);
  WalkBuilder walk(whole, op.moved_result());
  for (int axis = 0; const Span& span : slicing.spans) {
    walk.start(axis, span.start).go(span.count, axis, span.stride);
    ++axis;
  }
  return is_gradient ? walk.scatters() : walk.gathers();
}

Task describe_split(const NodeView& op) {
  const Shape whole = op.input(op.is("Split") ? 1 : 0);
  std::vector<Shape> shapes(op.shaped.typed.output_count(op.node));
  for (int32_t slot = 0; Shape & piece : shapes) piece = op.shaped.shape({op.node, slot++});
  const int axis =
      op.is("Unpack") ? axis_attribute(op, whole) : op.axis(op.is("Split") ? 0 : 2, whole.rank());
  return pieces(Family::split, op.moved_result(), whole, axis, shapes);
}

// With batch_dims, every table of the batch is given the same indices, which costs the same.
Task describe_gather(const NodeView& op) {
  const Shape table = of_rank(op.variable(0), 1);
  const int64_t batch_dims = op.attr("batch_dims").integer().value_or(0);
  const int axis =
      op.is("GatherV2") ? op.axis(2, table.rank()) : normalized_axis(batch_dims, table.rank());
  const int64_t outer = count_of(table.slice(0, axis)), width = count_of(table.slice(axis + 1));
  return {{.family = Family::gather,
           .element = op.moved_result(),
           .gather = {outer, table[axis], width, count_of(op.output()) / outer / width}}};
}

Task describe_gather_by_tuples(const NodeView& op) {
  const Shape table = op.variable(0), indices = of_rank(op.input(1), 1);
  return gather_below(op, table,
                      static_cast<int>(std::min<int64_t>(indices.dims().back(), table.rank())));
}

constexpr Op kPicks = kMovesData.with({.refine = part_of_range, .traffic = Traffic::picks});
constexpr Op kSlice =
    kPicks.with({.traits = kMovesElements, .counter = OnCounter::slices, .view = views_rows});
constexpr Op kGather = kPicks.with({.shape = gather,
                                    .fold = fold_gather,
                                    .refine = gathered_ranges,
                                    .bound = unbounded_by_second,
                                    .kernel = describe_gather});
constexpr Op kSplit = kMovesData.with({.view = views_rows, .kernel = describe_split});

constexpr OpRow kSlicingOps[] = {
    {"Slice",
     kSlice.with(
         {.shape = slice, .fold = fold_slice, .widest = widest_slice, .kernel = describe_slice})},
    {"StridedSlice", kSlice.with({.shape = strided_slice,
                                  .fold = fold_strided_slice,
                                  .refine = sliced_ranges,
                                  .widest = widest_strided_slice,
                                  .kernel = describe_strided_slice})},
    {"StridedSliceGrad", {.shape = described_by<0>, .kernel = describe_strided_slice}},
    {"Gather", kGather},
    {"GatherV2", kGather.with({.traits = kMovesElements})},
    {"ResourceGather",
     {.traits = kSparseAccess,
      .shape = resource_gather,
      .traffic = Traffic::picks,
      .kernel = describe_gather,
      .reach = Reach::as_shapes_show}},
    {"GatherNd",
     kPicks.with(
         {.shape = gather_nd, .fold = fold_gather_nd, .kernel = describe_gather_by_tuples})},
    {"Split", kSplit.with({.shape = split_evenly})},
    {"SplitV", kSplit.with({.shape = split_unevenly})},
    {"Unpack", kSplit.with({.shape = unpack, .counter = OnCounter::linear})},
};

}  // namespace

std::span<const OpRow> slicing_ops() { return kSlicingOps; }

}  // namespace graphplace::tf::ops
