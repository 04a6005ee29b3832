// Ops that repeat, pad and reorder the elements of one tensor.
#include <fmt/core.h>

#include <algorithm>

#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

Shape broadcast_to(const Context& op) {
  const Shape& input = op.input(0);
  Shape shape = op.shape_in(1);
  if (!shape.has_rank()) return shape;
  // Only the input may stretch, so each of its other sizes must be the result's.
  const int added = shape.rank() - input.rank();
  if (added < 0) fail(fmt::format("{} cannot become {}", input.to_string(), shape.to_string()));
  for (int i = 0; i < input.rank(); ++i) {
    if (input[i] != 1) shape[added + i] = require_same(input, i, shape, added + i, "shapes");
  }
  return shape;
}

Folded fold_broadcast_to(const Context& op, const Shape& shape) {
  return tabulate(shape, [&](const Index& index) { return broadcast_element(op.facts(0), index); });
}

template <Dim (*kScale)(Dim, Dim)>
Shape tile(const Context& op) {
  const Shape multiples = op.shape_in(1);
  if (!multiples.has_rank()) return rank_only(op.input(0));
  Shape shape = op.input_of_rank(0, multiples.rank());
  for (int i = 0; i < shape.rank(); ++i) shape[i] = kScale(shape[i], multiples[i]);
  return shape;
}

Folded fold_tile(const Context& op, const Shape& shape) {
  return rearranged(op.facts(0), shape, [&](int axis, int64_t position) {
    return position % std::max<Dim>(op.input(0)[axis], 1);
  });
}

// Input 0, whose rank the rows of the paddings tell.
Shape input_to_pad(const Context& op) {
  const Dim rows = op.input_of_rank(1, 2)[0];
  const bool rows_tell = rows != kUnknownDim && rows <= Shape::kMaxRank;
  return rows_tell ? op.input_of_rank(0, static_cast<int>(rows)) : op.input(0);
}

// The gradient of Slice pads by `begin` and by `rest - begin`, so `begin` need not be known.
Shape total_margins(const Context& op) {
  const Graph& graph = op.typed().graph();
  const auto operand = [&](Port tensor, std::string_view name, size_t index) {
    const auto inputs =
        tensor.node == kNoNode ? std::span<const Port>() : graph.data_inputs(tensor.node);
    return index < inputs.size() && graph.op(tensor.node) == name ? inputs[index] : Port();
  };
  const Port begin = operand(operand(op.source(1), "ConcatV2", 0), "Reshape", 0);
  const Port after = operand(operand(op.source(1), "ConcatV2", 1), "Reshape", 0);
  if (begin.node == kNoNode || operand(after, "Sub", 1) != begin) return {};
  Values rest = op.state().facts(operand(after, "Sub", 0)).values.value_or(Values());
  for (int64_t& size : rest) size = std::max(size, kUnknownDim);
  return Shape(std::move(rest));
}

Shape pad(const Context& op) {
  const Shape input = input_to_pad(op);
  Shape shape = padded(op, input, 1);
  const Shape rest = shape.is_known() ? Shape() : total_margins(op);
  for (int axis = 0; axis < shape.rank() && rest.rank() == shape.rank(); ++axis)
    shape[axis] = dim_sum(input[axis], rest[axis]);
  return shape;
}

Folded fold_pad(const Context& op, const Shape& shape) {
  if (!op.facts(0).values) return std::nullopt;
  const Scalar filler = op.input_count() > 2 ? value_at(op, 2, 0) : 0;
  return tabulate(shape, [&](Index index) {
    for (int axis = 0; axis < shape.rank(); ++axis) index[axis] -= value_at(op, 1, 2 * axis);
    return offset_of(op.input(0), index) ? element(op.facts(0), index) : filler;
  });
}

Shape pad_gradient(const Context& op) {
  Shape shape = input_to_pad(op);
  for (int i = 0; i < shape.rank(); ++i) shape[i] = dim_difference(shape[i], margins(op, 1, i));
  return shape;
}

Shape transpose(const Context& op) {
  const Dim rank = op.input_of_rank(1, 1)[0];
  if (rank == kUnknownDim || rank > Shape::kMaxRank) return rank_only(op.input(0));
  const Shape input = op.input_of_rank(0, static_cast<int>(rank));
  Shape shape = rank_only(input);
  for (int i = 0; i < rank; ++i) {
    const Scalar axis = value_at(op, 1, i);
    if (axis != kUnknownValue) shape[i] = input[normalized_axis(axis, input.rank())];
  }
  return shape;
}

Folded fold_transpose(const Context& op, const Shape& shape) {
  const auto order = op.known_values(1);
  if (!order || !op.facts(0).values) return std::nullopt;
  return tabulate(shape, [&](const Index& index) {
    Index source(index.size());
    for (int i = 0; i < shape.rank(); ++i)
      source[normalized_axis((*order)[i], shape.rank())] = index[i];
    return element(op.facts(0), source);
  });
}

Folded fold_invert_permutation(const Context& op, const Shape&) {
  const auto order = op.known_values(0);
  if (!order) return std::nullopt;
  Values inverse(order->size(), kUnknownValue);
  const int rank = static_cast<int>(order->size());
  for (int i = 0; i < rank; ++i) inverse[normalized_axis((*order)[i], rank)] = i;
  return inverse;
}

Folded fold_reverse(const Context& op, const Shape& shape) {
  const auto axes = op.known_values(1);
  if (!axes || !shape.has_rank()) return std::nullopt;
  const std::vector<bool> reversed = reduced_axes(*axes, shape.rank());
  return rearranged(op.facts(0), shape, [&](int axis, int64_t position) {
    return reversed[axis] ? shape[axis] - 1 - position : position;
  });
}

// Where a letter stands in a format such as "NHWC".
Scalar place_in(std::string_view format, char letter) {
  const size_t place = format.find(letter);
  return place == std::string_view::npos ? kUnknownValue : static_cast<Scalar>(place);
}

Folded fold_axis_map(const Context& op, const Shape& shape) {
  const std::string_view from = op.attr("src_format").string(), to = op.attr("dst_format").string();
  const auto rank = static_cast<Scalar>(from.size());
  return tabulate(shape, [&](const Index& index) {
    const Scalar axis = element(op.facts(0), index);
    return axis < -rank || axis >= rank ? kUnknownValue : place_in(to, from[(axis + rank) % rank]);
  });
}

Folded fold_format_permutation(const Context& op, const Shape& shape) {
  std::string from(op.attr("src_format").string()), to(op.attr("dst_format").string());
  if (shape.rank() == 0) return std::nullopt;
  // It may be given the spatial entries alone.
  if (shape[0] != static_cast<Dim>(from.size())) {
    for (std::string* format : {&from, &to}) {
      std::erase_if(*format, [](char letter) { return letter == 'N' || letter == 'C'; });
    }
  }
  if (shape[0] != static_cast<Dim>(to.size())) return std::nullopt;
  return rearranged(op.facts(0), shape, [&](int axis, int64_t position) {
    return axis == 0 ? place_in(from, to[position]) : position;
  });
}

// The first forms have a square block in an attribute, so their margins come one input earlier.
template <bool kToBatch>
Shape space_and_batch(const Context& op) {
  const bool is_square = op.input_count() == 2;
  const Shape block =
      is_square ? Shape(std::vector<Dim>(2, size_attr(op, "block_size", 1))) : op.shape_in(1);
  Shape shape = is_square ? op.input_of_rank(0, 4) : op.input_of_rank_at_least(0, block.rank() + 1);
  if (!shape.has_rank() || !block.has_rank()) return rank_only(shape);
  for (int i = 0; i < block.rank(); ++i) {
    Dim& size = shape[i + 1];
    const Dim margin = margins(op, is_square ? 1 : 2, i);
    if (kToBatch) {
      shape[0] = dim_product(shape[0], block[i]);
      size = exact_quotient(dim_sum(size, margin), block[i]);
    } else {
      shape[0] = exact_quotient(shape[0], block[i]);
      size = dim_difference(dim_product(size, block[i]), margin);
    }
  }
  return shape;
}

template <Dim (*kScaleSpace)(Dim, Dim), Dim (*kScaleDepth)(Dim, Dim)>
Shape space_and_depth(const Context& op) {
  if (has_split_channels(op)) return rank_only(op.input(0));
  Shape shape = op.input_of_rank(0, 4);
  const Dim block = size_attr(op, "block_size", 1);
  for (int axis = 1; axis < 4; ++axis) {
    shape[axis] = axis == channel_axis(op, 4) ? kScaleDepth(shape[axis], dim_product(block, block))
                                              : kScaleSpace(shape[axis], block);
  }
  return shape;
}

// Axes of 1 can go anywhere.
std::optional<int> views_if_same_order(const ShapedGraph& shaped, Port output) {
  std::optional<Values> order = shaped.facts(shaped.graph().data_inputs(output.node).back()).values;
  if (!order || !views_if_same_size(shaped, output)) return std::nullopt;
  const Shape from = shaped.input_shape(output.node, 0);
  std::erase_if(*order, [&](int64_t axis) {
    return axis >= 0 && axis < from.rank() && from[static_cast<int>(axis)] == 1;
  });
  return std::ranges::is_sorted(*order) ? std::optional(0) : std::nullopt;
}

Task describe_transpose(const NodeView& op) {
  WalkBuilder walk = through_input(op);
  const Shape shape = op.input(0);
  for (const int64_t from : op.values(1, "order is")) {
    const int axis = normalized_axis(from, shape.rank());
    walk.go(shape[axis], axis);
  }
  return walk.gathers();
}

Task describe_pad(const NodeView& op) {
  WalkBuilder walk = through_input(op);
  const Shape result = op.output();
  for (int axis = 0; axis < result.rank(); ++axis) {
    const int64_t before = op.value_at(1, 2 * axis);
    walk.start(axis, before == kUnknownValue ? 0 : -before).go(result[axis], axis);
  }
  return walk.gathers();
}

Task describe_mirror_pad(const NodeView& op) {
  const Resample resample = {.method = op.attr("mode").string() == "REFLECT"
                                           ? Resample::Method::reflect
                                           : Resample::Method::symmetric,
                             .is_gradient = op.is("MirrorPadGrad")};
  return resample_of(op, resample);
}

Task describe_reverse(const NodeView& op) {
  WalkBuilder walk = through_input(op);
  const Shape shape = op.input(0);
  const std::vector<bool> flips = reduced_axes(op.values(1, "axes are"), shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    walk.start(axis, flips[axis] ? shape[axis] - 1 : 0).go(shape[axis], axis, flips[axis] ? -1 : 1);
  }
  return walk.gathers();
}

// Both walk the batched side: each place in a block, then each image, then each block.
Task describe_space_and_batch(const NodeView& op) {
  const bool to_batch = op.op().starts_with("Space"), is_general = op.op().ends_with("ND");
  const Values blocks = is_general ? op.values(1, "blocks are")
                                   : Values(2, op.attr("block_size").integer().value_or(1));
  const Values margins = op.values(is_general ? 2 : 1, "margins are");
  const auto spatial = static_cast<int>(blocks.size());
  const Shape space = of_rank(to_batch ? op.input(0) : op.output(), spatial + 1);
  const Shape batched = of_rank(to_batch ? op.output() : op.input(0), space.rank(), space.rank());
  if (margins.size() != 2 * blocks.size()) throw Unsupported{"its shapes do not match"};
  WalkBuilder walk(space, op.moved_result());
  for (int i = 0; i < spatial; ++i) walk.start(i + 1, -margins[2 * i]).go(blocks[i], i + 1);
  walk.go(space[0], 0);
  for (int axis = 1; axis < space.rank(); ++axis) {
    walk.go(batched[axis], axis, axis <= spatial ? blocks[axis - 1] : 1);
  }
  return to_batch ? walk.gathers() : walk.scatters();
}

Task describe_space_and_depth(const NodeView& op) {
  return space_and_depth_of(op, op.is("SpaceToDepth"), op.attr("block_size").integer(),
                            op.shaped.typed.is_channels_first(op.node));
}

constexpr Op kRepeats = kMovesData.with(
    {.refine = part_of_range, .view = views_if_same_size, .kernel = describe_repeat});
constexpr Op kTranspose = {.shape = transpose, .fold = fold_transpose};
constexpr Op kSpaceToBatch = {.shape = space_and_batch<true>, .kernel = describe_space_and_batch};

constexpr OpRow kLayoutOps[] = {
    {"BroadcastTo", kRepeats.with({.shape = broadcast_to, .fold = fold_broadcast_to})},
    {"Tile", kRepeats.with({.shape = tile<dim_product>, .fold = fold_tile})},
    {"TileGrad", {.shape = tile<exact_quotient>}},
    {"Pad PadV2",
     kMovesData.with(
         {.shape = pad, .fold = fold_pad, .view = views_if_same_size, .kernel = describe_pad})},
    {"MirrorPad",
     {.shape = pad,
      .view = views_if_same_size,
      .kernel = describe_mirror_pad,
      .reach = Reach::as_shapes_show}},
    {"MirrorPadGrad",
     {.shape = pad_gradient,
      .scratch = {1, copy_of_input, copy_of_input},
      .kernel = describe_mirror_pad}},
    {"ConjugateTranspose", kTranspose.with({.reach = Reach::as_shapes_show})},
    {"Transpose",
     kTranspose.with(kMovesData)
         .with({.refine = same_range, .view = views_if_same_order, .kernel = describe_transpose})},
    {"_MklConjugateTranspose _MklTranspose", kTranspose},
    {"InvertPermutation", {.shape = same_as_input, .fold = fold_invert_permutation}},
    {"Reverse", {.shape = same_as_input}},
    {"ReverseSequence Roll", kPerElement},
    {"ReverseV2",
     kPerElement.with({.fold = fold_reverse, .text = Text::moved, .kernel = describe_reverse})},
    {"DataFormatDimMap", {.shape = same_as_input, .fold = fold_axis_map}},
    {"DataFormatVecPermute", {.shape = same_as_input, .fold = fold_format_permutation}},
    {"SpaceToBatch", kSpaceToBatch},
    {"SpaceToBatchND", kSpaceToBatch.with({.reach = Reach::as_shapes_show})},
    {"BatchToSpace BatchToSpaceND",
     kSpaceToBatch.with({.shape = space_and_batch<false>, .reach = Reach::as_shapes_show})},
    {"SpaceToDepth",
     {.shape = space_and_depth<exact_quotient, dim_product>,
      .kernel = describe_space_and_depth,
      .reach = Reach::all_but_first_axis}},
    {"DepthToSpace",
     {.shape = space_and_depth<dim_product, exact_quotient>,
      .kernel = describe_space_and_depth,
      .reach = Reach::all_but_first_axis}},
};

}  // namespace

std::span<const OpRow> layout_ops() { return kLayoutOps; }

}  // namespace graphplace::tf::ops
