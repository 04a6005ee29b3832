// Ops that take, join or replace parts of tensors.

#include <fmt/core.h>

#include <numeric>

#include "base/containers.h"
#include "onnx/ops/context.h"
#include "onnx/ops/scratch.h"
#include "replay/describe/kernels.h"

namespace graphplace::onnx::ops {
namespace {

using replay::NodeView;
using replay::Task;

Shape concat(const Context& op) {
  Shape shape = op.input(0);
  if (!shape.has_rank()) return {};
  const int along = op.axis(shape.rank());
  for (int i = 1; i < op.input_count(); ++i) {
    if (!op.input(i).has_rank()) return {};
    const Shape next = op.input_of_rank(i, shape.rank());
    // Its kernels pass over an empty input.
    const bool is_skipped = op.phase != Phase::loading && next.elements() == 0 && next[along] == 0;
    for (int axis = 0; axis < shape.rank() && !is_skipped; ++axis)
      shape[axis] = axis == along ? dim_sum(shape[axis], next[axis])
                                  : agree(shape[axis], next[axis],
                                          fmt::format("inputs' sizes along axis {}", axis));
  }
  return shape;
}

Folded fold_concat(const Context& op, const Shape& shape) {
  const int axis = op.axis(shape.rank());
  return tabulate(shape, [&](Index at) {
    int input = 0;
    while (at[axis] >= op.input(input)[axis]) at[axis] -= op.input(input++)[axis];
    return shapes::element(op.facts(input), at);
  });
}

Outputs split_outputs(const Context& op) {
  const Shape& whole = op.input(0);
  if (!whole.has_rank() || op.output_count() == 0) return {};
  const int axis = op.axis(whole.rank());
  const Dim size = whole[axis], count = op.output_count();
  Values sizes = op.list("split", 1).value_or(Values(count, kUnknownDim));
  if (sizes.empty()) {
    const Dim each = size < 0                 ? kUnknownDim
                     : op.node.version() < 18 ? exact_quotient(size, count)
                                              : size / count + (size % count != 0 ? 1 : 0);
    for (Dim i = 0; i < count; ++i)
      sizes.push_back(size < 0 ? each : std::clamp<Dim>(size - each * i, 0, each));
  }
  if (std::ssize(sizes) != count)
    fail(fmt::format("it has {} sizes for {} outputs", sizes.size(), count));
  Outputs outputs;
  Dim start = 0;
  for (const Dim piece : sizes) {
    Facts& facts = outputs.emplace_back(whole);
    facts.shape[axis] = std::max(piece, kUnknownDim);
    if (op.facts(0).values && start >= 0)
      facts.values = shapes::rearranged(op.facts(0), facts.shape, [&](int along, int64_t at) {
        return along == axis ? start + at : at;
      });
    start = dim_sum(start, piece);
  }
  agree(size, start, "axis and the sum of its pieces");
  return outputs;
}

struct SliceSpan {
  int64_t start = 0, step = 1;
  Dim count = kUnknownDim;
};

SliceSpan slice_axis(Dim size, int64_t start, int64_t end, int64_t step) {
  if (step == 0) fail("its step is 0");
  if (size <= 0) return {0, step, size == 0 ? 0 : kUnknownDim};
  if (start == kUnknownValue || end == kUnknownValue || step == kUnknownValue) return {};
  const auto place = [&](int64_t at, int64_t least, int64_t most) {
    return std::clamp(at < 0 ? at + size : at, least, most);
  };
  start = place(start, 0, step > 0 ? size : size - 1);
  end = step > 0 ? place(end, 0, size) : place(end, -1, size - 1);
  const int64_t reach = step > 0 ? end - start : start - end;
  return {start, step, reach <= 0 ? 0 : (reach - 1) / std::abs(step) + 1};
}

// Nothing if its axes are not known.
std::optional<std::vector<SliceSpan>> slice_spans(const Context& op) {
  const Shape& shape = op.input(0);
  const auto operand = [&](const char* attr, int input) -> Folded {
    if (!op.has(input))
      return transformed(op.node.attr(attr).integers(),
                         [](int64_t at) { return std::max(at, kUnknownValue + 1); });
    return op.facts(input).is_bound && input != 2 ? std::nullopt : op.facts(input).values;
  };
  const Folded starts = operand("starts", 1), ends = operand("ends", 2),
               steps = operand("steps", 4);
  Folded axes = op.list("axes", 3);
  const Dim count = starts ? std::ssize(*starts) : op.input(1).elements().value_or(kUnknownDim);
  if (!axes || count < 0 || (op.phase == Phase::loading && !(starts && ends && steps)))
    return std::nullopt;
  if (axes->empty() && count <= shape.rank()) {
    axes->resize(count);
    std::iota(axes->begin(), axes->end(), 0);
  }
  agree(std::ssize(*axes), count, "numbers of axes and starts");
  std::vector<SliceSpan> spans = transformed(shape.dims(), [](Dim size) {
    return SliceSpan{0, 1, size};
  });
  for (size_t i = 0; i < axes->size(); ++i) {
    const auto at = [&](const Folded& list) {
      return list && i < list->size() ? (*list)[i] : kUnknownValue;
    };
    const int axis = normalized_axis((*axes)[i], shape.rank());
    spans[axis] =
        slice_axis(shape[axis], at(starts), at(ends), steps && steps->empty() ? 1 : at(steps));
    if (spans[axis].count < 0 && shape[axis] >= 0)
      spans[axis] = {kUnknownValue, 0, op.at_most(shape[axis])};
  }
  return spans;
}

Shape slice(const Context& op) {
  const auto spans = op.input(0).has_rank() ? slice_spans(op) : std::nullopt;
  if (spans) return Shape(transformed(*spans, &SliceSpan::count));
  return op.input(0).has_rank()
             ? Shape(transformed(op.input(0).dims(), [&](Dim size) { return op.at_most(size); }))
             : Shape();
}

Folded fold_slice(const Context& op, const Shape& shape) {
  const auto spans = slice_spans(op);
  if (!spans) return std::nullopt;
  return shapes::rearranged(op.facts(0), shape, [&](int axis, int64_t at) {
    return (*spans)[axis].start + (*spans)[axis].step * at;
  });
}

Shape gather(const Context& op) {
  const Shape& table = op.input(0);
  if (!table.has_rank()) return {};
  const int axis = op.axis(table.rank());
  return table.slice(0, axis) + op.input(1) + table.slice(axis + 1);
}

Folded fold_gather(const Context& op, const Shape& shape) {
  if (op.facts(1).is_bound) return std::nullopt;
  const int axis = op.axis(op.input(0).rank()), depth = op.input(1).rank();
  return tabulate(shape, [&](Index at) {
    const Scalar row =
        shapes::element(op.facts(1), Index(at.begin() + axis, at.begin() + axis + depth));
    if (row == kUnknownValue) return row;
    at.insert(at.erase(at.begin() + axis, at.begin() + axis + depth),
              row < 0 ? row + op.input(0)[axis] : row);
    return shapes::element(op.facts(0), at);
  });
}

Shape like_indices(const Context& op) { return op.input(1); }

Shape gather_nd(const Context& op) {
  const Shape &table = op.input(0), &indices = op.input(1);
  const Dim depth = dim_sum(from_end(indices, 1), std::max<int64_t>(op.integer("batch_dims"), 0));
  if (!table.has_rank() || depth < 0) return {};
  if (depth > table.rank())
    fail(fmt::format("its indices {} reach past the axes of {}", indices.to_string(),
                     table.to_string()));
  return without_last(indices, 1) + table.slice(static_cast<int>(depth));
}

// Along the first axis, as exporters use it to set one size of a shape.
Folded fold_scatter_nd(const Context& op, const Shape& shape) {
  Folded values = op.facts(0).values;
  const Folded places = op.integers(1), &updates = op.facts(2).values;
  if (shape.rank() != 1 || !values || !places || !updates || places->size() != updates->size() ||
      (op.node.version() >= 16 && op.node.attr("reduction").string() != "none"))
    return std::nullopt;
  for (size_t i = 0; i < places->size(); ++i) {
    const int64_t at = (*places)[i] + ((*places)[i] < 0 ? shape[0] : 0);
    if (at >= 0 && at < shape[0]) (*values)[at] = (*updates)[i];
  }
  return values;
}

Shape pad(const Context& op) {
  Shape shape = op.input(0);
  const Folded pads = op.has(1) ? op.facts(1).values : op.node.attr("pads").integers();
  Folded axes = op.list("axes", 3);
  if (!pads || !axes || !shape.has_rank()) return rank_only(shape);
  for (int axis = 0; !op.has(3) && axis < shape.rank(); ++axis) axes->push_back(axis);
  if (pads->size() != 2 * axes->size())
    fail(fmt::format("it has {} pads for {} axes", pads->size(), axes->size()));
  for (size_t i = 0; i < axes->size(); ++i) {
    Dim& size = shape[normalized_axis((*axes)[i], shape.rank())];
    const Scalar more = shapes::apply<shapes::add>((*pads)[i], (*pads)[i + axes->size()]);
    if (more == 0) continue;
    size = size < 0 ? kUnknownDim : std::max(shapes::apply<shapes::add>(size, more), kUnknownDim);
  }
  return shape;
}

Shape center_crop(const Context& op) {
  Shape shape = op.input(0);
  const Shape sizes = op.shape_in(1);
  const Values axes = op.node.attr("axes").integers();
  if (axes.empty() || !shape.has_rank()) return axes.empty() ? sizes : Shape();
  for (int i = 0; i < std::ssize(axes); ++i)
    shape[normalized_axis(axes[i], shape.rank())] = sizes.size_along(i);
  return shape;
}

// The border is left, top, right and bottom.
Shape crop(const Context& op) {
  const Shape x = op.input_of_rank(0, 4);
  const Values border = op.node.attr("border").integers(), size = op.node.attr("scale").integers();
  const auto is_negative = [](int64_t each) { return each < 0; };
  if (border.size() != 4 || std::ranges::any_of(border, is_negative) ||
      std::ranges::any_of(size, is_negative))
    fail("it needs a border of 4 sizes, and no size may be negative");
  if (size.size() == 2) return {x[0], x[1], size[0], size[1]};
  return {x[0], x[1], dim_difference(x[2], dim_sum(border[1], border[3])),
          dim_difference(x[3], dim_sum(border[0], border[2]))};
}

Outputs non_zero(const Context& op) {
  const Facts& x = op.facts(0);
  if (!x.shape.has_rank()) return {Shape::of_rank(2)};
  const Dim rank = op.phase == Phase::loading ? x.shape.rank() : std::max(x.shape.rank(), 1);
  const auto known = op.phase == Phase::loading ? std::nullopt : op.numbers(0);
  if (!known)
    return {Shape{rank, x.has_no_zeros && op.phase != Phase::loading
                            ? product_of(x.shape)
                            : op.at_most(product_of(x.shape))}};
  Values places;
  for (size_t i = 0; i < known->size(); ++i) {
    if ((*known)[i] != 0) places.push_back(static_cast<int64_t>(i));
  }
  return {{{rank, std::ssize(places)}, rank == 1 ? Folded(places) : std::nullopt}};
}

Shape compress(const Context& op) {
  Shape shape = op.node.attr("axis") ? op.input(0) : Shape{product_of(op.input(0))};
  if (!shape.has_rank()) return {};
  Dim& size = shape[op.axis(shape.rank())];
  const auto mask = op.phase == Phase::loading ? std::nullopt : op.integers(1);
  size = mask ? std::ranges::count(*mask, 1)
              : op.at_most(shapes::tighter(size, product_of(op.input(1))));
  return shape;
}

Outputs unique(const Context& op) {
  Shape shape = op.node.attr("axis") ? op.input(0) : Shape{product_of(op.input(0))};
  if (!shape.has_rank()) return {};
  Dim& size = shape[op.axis(shape.rank())];
  const Shape all = {op.phase == Phase::loading ? kUnknownDim : size};
  size = op.at_most(size);
  return {shape, Shape{size}, all, Shape{size}};
}

Shape top_k(const Context& op) {
  Shape shape = op.input(0);
  const auto k = op.has(1) ? op.integer_in(1) : op.integer("k");
  if (!shape.has_rank() || (!k && op.phase == Phase::loading)) return rank_only(shape);
  Dim& size = shape[op.axis(shape.rank(), -1)];
  if (k && (*k < 0 || (size >= 0 && *k > size)))
    fail(fmt::format("it takes {} of {} elements", *k, size));
  size = k ? *k : op.at_most(size);
  return shape;
}

Shape selected_boxes(const Context& op) {
  const Shape scores = op.input_of_rank(1, 3);
  const Dim each =
      op.has(2) ? shapes::tighter(std::max(op.integer_in(2).value_or(kUnknownDim), kUnknownDim),
                                  scores[2])
                : 0;
  return {op.at_most(times(times(scores[0], scores[1]), each)), 3};
}

Task describe_joining(const NodeView& op) {
  const bool joins = op.is("Concat");
  const Shape whole = joins ? op.output() : op.input(0);
  std::vector<Shape> parts(joins ? op.input_count() : op.shaped.typed.output_count(op.node));
  for (int i = 0; i < std::ssize(parts); ++i)
    parts[i] = op.shaped.shape(joins ? op.source(i) : Port{op.node, i});
  return pieces(joins ? replay::Family::concat : replay::Family::split, op.moved_result(), whole,
                axis_attribute(op, whole), parts);
}

// Where a slice starts, or on which side padding lies, changes no cost.
Task describe_window_copy(const NodeView& op) {
  if (op.attr("mode").string() == "reflect")
    return resample_of(op, {replay::Resample::Method::reflect});
  replay::WalkBuilder walk = through_input(op);
  const Shape result = op.output();
  const bool has_steps = op.is("Slice") && op.input_count() == 5;
  Values steps(result.rank(), 1);
  for (size_t i = 0; has_steps && op.value_at(3, i) != kUnknownValue; ++i)
    steps[normalized_axis(op.value_at(3, i), result.rank())] = op.values(4, "steps are").at(i);
  for (int axis = 0; axis < result.rank(); ++axis)
    walk.start(axis, steps[axis] < 0 ? op.input(0)[axis] - 1 : 0)
        .go(result[axis], axis, steps[axis]);
  return walk.gathers();
}

Task describe_gathering(const NodeView& op) {
  const Shape table = replay::of_rank(op.input(0), 1);
  const int axis = axis_attribute(op, table);
  const int64_t outer = replay::count_of(table.slice(0, axis)),
                width = replay::count_of(table.slice(axis + 1));
  return {{.family = replay::Family::gather,
           .element = op.moved_result(),
           .gather = {outer, table[axis], width, replay::count_of(op.output()) / outer / width}}};
}

Task describe_picking(const NodeView& op) {
  const Shape table = op.input(0);
  const int64_t depth = op.is("GatherElements") ? table.rank()
                                                : from_end(replay::of_rank(op.input(1), 1), 1) +
                                                      op.attr("batch_dims").integer().value_or(0);
  return gather_below(op, table, static_cast<int>(std::clamp<int64_t>(depth, 0, table.rank())));
}

Task describe_scattering(const NodeView& op) {
  return op.attr("reduction").string() == "add"
             ? replay::describe_tensor_scatter<replay::Optimizer::add>(op)
             : replay::describe_tensor_scatter<replay::Optimizer::assign>(op);
}

constexpr Op kPicks = {.traffic = Traffic::picks};

constexpr Row kSlicingRows[] = {
    {"Concat",
     {.shape = concat,
      .fold = fold_concat,
      .is_monotonic = true,
      .op = {.kernel = describe_joining}}},
    {"Split", {.shape = split_outputs, .is_monotonic = true, .op = {.kernel = describe_joining}}},
    {"Slice DynamicSlice",
     {.shape = slice,
      .fold = fold_slice,
      .is_monotonic = true,
      .op = kPicks.with({.kernel = describe_window_copy})}},
    {"Gather",
     {.shape = gather,
      .fold = fold_gather,
      .is_monotonic = true,
      .op = kPicks.with({.kernel = describe_gathering})}},
    {"GatherElements", {.shape = like_indices, .op = kPicks.with({.kernel = describe_picking})}},
    {"GatherND ms.GatherND",
     {.shape = gather_nd,
      .scratch = scratch::gather_nd,
      .op = kPicks.with({.kernel = describe_picking})}},
    {"Scatter ScatterElements TensorScatter", {.shape = same_shape}},
    {"ScatterND",
     {.shape = same_shape, .fold = fold_scatter_nd, .op = {.kernel = describe_scattering}}},
    {"Pad ms.Pad", {.shape = pad, .op = {.kernel = describe_window_copy}}},
    {"CenterCropPad", {.shape = center_crop}},
    {"Crop", {.shape = crop}},
    {"NonZero", {.shape = non_zero}},
    {"Compress", {.shape = compress, .scratch = scratch::compress}},
    {"Unique", {.shape = unique}},
    {"TopK", {.shape = top_k, .scratch = scratch::top_k}},
    {"NonMaxSuppression", {.shape = selected_boxes, .scratch = scratch::suppression}},
};

}  // namespace

std::span<const Row> slicing_rules() { return kSlicingRows; }

}  // namespace graphplace::onnx::ops
