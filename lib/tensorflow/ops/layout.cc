// Ops that repeat, pad and reorder the elements of one tensor.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/shapes/common.h"
#include "analysis/shapes/folding.h"
#include "tensorflow/ops/families.h"

namespace graphplace::shapes {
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
  Values rest = op.pass().facts(operand(after, "Sub", 0)).values.value_or(Values());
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
  std::vector<bool> reversed(shape.rank());
  for (const int64_t axis : *axes) reversed[normalized_axis(axis, shape.rank())] = true;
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

constexpr Rule kLayoutRules[] = {
    {"BroadcastTo", broadcast_to, fold_broadcast_to},
    {"Tile", tile<dim_product>, fold_tile},
    {"TileGrad", tile<exact_quotient>},
    {"Pad PadV2", pad, fold_pad},
    {"MirrorPad", pad},
    {"MirrorPadGrad", pad_gradient},
    {"ConjugateTranspose Transpose _MklConjugateTranspose _MklTranspose", transpose,
     fold_transpose},
    {"InvertPermutation", same_as_input, fold_invert_permutation},
    {"Reverse ReverseSequence Roll", same_as_input},
    {"ReverseV2", same_as_input, fold_reverse},
    {"DataFormatDimMap", same_as_input, fold_axis_map},
    {"DataFormatVecPermute", same_as_input, fold_format_permutation},
    {"SpaceToBatch SpaceToBatchND", space_and_batch<true>},
    {"BatchToSpace BatchToSpaceND", space_and_batch<false>},
    {"SpaceToDepth", space_and_depth<exact_quotient, dim_product>},
    {"DepthToSpace", space_and_depth<dim_product, exact_quotient>},
};

}  // namespace

std::span<const Rule> layout_rules() { return kLayoutRules; }

}  // namespace graphplace::shapes
