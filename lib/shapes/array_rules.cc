// Ops that make, describe, reshape and join tensors.
#include <fmt/core.h>

#include <algorithm>

#include "shapes/families.h"

namespace graphplace::shapes {
namespace {

using Folded = std::optional<Values>;

Shape constant(const Context& op) { return op.attr("value").tensor().shape(); }

Folded fold_constant(const Context& op, const Shape&) {
  if (op.typed().model().has_weights_elsewhere) return std::nullopt;
  return op.attr("value").tensor().integers(kMostFoldedValues);
}

std::vector<TensorFacts> pass_through(const Context& op) {
  std::vector<TensorFacts> outputs;
  outputs.reserve(op.output_count());
  for (int i = 0; i < op.output_count(); ++i) outputs.push_back(op.facts(i));
  return outputs;
}

std::vector<TensorFacts> shapes_of_inputs(const Context& op) {
  std::vector<TensorFacts> outputs;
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

Shape reshape(const Context& op) {
  Shape shape = op.shape_in(1);
  const auto elements = op.input(0).elements();
  if (!elements || !shape.has_rank()) return shape;
  const auto open = std::count(shape.dims().begin(), shape.dims().end(), kUnknownDim);
  Dim known = 1;
  for (const Dim dim : shape.dims()) known = dim_product(known, dim == kUnknownDim ? 1 : dim);
  if (open == 0 ? known != *elements : known != 0 && *elements % known != 0) {
    fail(fmt::format("{} cannot be reshaped to {}", op.input(0).to_string(), shape.to_string()));
  }
  for (int i = 0; open == 1 && known != 0 && i < shape.rank(); ++i) {
    if (shape[i] == kUnknownDim) shape[i] = *elements / known;
  }
  return shape;
}

Shape with_axis(const Shape& shape, int64_t axis, Dim size) {
  if (!shape.has_rank()) return {};
  const int at = normalized_axis(axis, shape.rank() + 1);
  return shape.slice(0, at) + Shape{size} + shape.slice(at);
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
  std::vector<bool> named(input.rank());
  for (const int64_t axis : axes) named[normalized_axis(axis, input.rank())] = true;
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
  Shape element = op.input(0);
  for (int i = 1; i < op.input_count(); ++i) element = require_same(element, op.input(i));
  return with_axis(element, op.integer_attr("axis"), op.input_count());
}

Folded fold_pack(const Context& op, const Shape& shape) {
  return joined_values(op, 0, op.input_count(), shape, op.integer_attr("axis"));
}

// Concat takes its axis first and ConcatV2 last.
template <bool kAxisFirst>
Shape concat(const Context& op) {
  const int first = kAxisFirst ? 1 : 0, end = op.input_count() - (kAxisFirst ? 0 : 1);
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

std::vector<TensorFacts> concat_offset(const Context& op) {
  std::vector<TensorFacts> outputs;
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

Shape tile(const Context& op) {
  const Shape multiples = op.shape_in(1);
  if (!multiples.has_rank()) return rank_only(op.input(0));
  Shape shape = op.input_of_rank(0, multiples.rank());
  for (int i = 0; i < shape.rank(); ++i) shape[i] = dim_product(shape[i], multiples[i]);
  return shape;
}

// A matrix with a row of two amounts for each axis.
Dim margins(const Context& op, int input, int axis) {
  const Folded& values = op.facts(input).values;
  if (!values || values->size() < 2 * static_cast<size_t>(axis) + 2) return kUnknownDim;
  return dim_sum((*values)[2 * axis], (*values)[2 * axis + 1]);
}

Shape pad(const Context& op) {
  const Dim rows = op.input_of_rank(1, 2)[0];
  const bool rows_tell = rows != kUnknownDim && rows <= Shape::kMaxRank;
  Shape shape = rows_tell ? op.input_of_rank(0, static_cast<int>(rows)) : op.input(0);
  for (int i = 0; i < shape.rank(); ++i) shape[i] = dim_sum(shape[i], margins(op, 1, i));
  return shape;
}

Shape transpose(const Context& op) {
  const auto order = op.known_values(1);
  if (!order) return rank_only(op.input(0));
  const Shape input = op.input_of_rank(0, static_cast<int>(order->size()));
  Shape shape = input;
  for (int i = 0; i < shape.rank(); ++i)
    shape[i] = input[normalized_axis((*order)[i], input.rank())];
  return shape;
}

// The gradient of Tile transposes a matrix of sizes.
Folded fold_transpose(const Context& op, const Shape&) {
  const Folded& values = op.facts(0).values;
  if (!values || op.known_values(1) != Values{1, 0}) return std::nullopt;
  const Dim rows = op.input(0)[0], columns = op.input(0)[1];
  Values turned(values->size());
  for (Dim i = 0; i < rows * columns; ++i) turned[i % columns * rows + i / columns] = (*values)[i];
  return turned;
}

Folded fold_invert_permutation(const Context& op, const Shape&) {
  const auto order = op.known_values(0);
  if (!order) return std::nullopt;
  Values inverse(order->size(), kUnknownValue);
  const int rank = static_cast<int>(order->size());
  for (int i = 0; i < rank; ++i) inverse[normalized_axis((*order)[i], rank)] = i;
  return inverse;
}

Shape one_hot(const Context& op) {
  return with_axis(op.input(0), op.integer_attr("axis"), op.size_in(1));
}

template <bool kToBatch>
Shape space_and_batch(const Context& op) {
  const Shape block = op.shape_in(1);
  Shape shape = op.input_of_rank_at_least(0, block.rank() + 1);
  if (!shape.has_rank() || !block.has_rank()) return {};
  for (int i = 0; i < block.rank(); ++i) {
    Dim& size = shape[i + 1];
    const Dim margin = margins(op, 2, i);
    if (kToBatch) {
      shape[0] = dim_product(shape[0], block[i]);
      size = exact_quotient(dim_sum(size, margin), block[i]);
    } else {
      shape[0] = exact_quotient(shape[0], block[i]);
      size = dim_product(size, block[i]);
      if (size != kUnknownDim && size < margin) fail("it crops more than there is");
      size = size == kUnknownDim || margin == kUnknownDim ? kUnknownDim : size - margin;
    }
  }
  return shape;
}

constexpr Rule kRules[] = {
    {"Const HostConst", constant, fold_constant},
    {"CheckNumerics DebugGradientIdentity DeepCopy GuaranteeConst Identity IdentityN "
     "PreventGradient Print RefIdentity Snapshot StopGradient Enter RefEnter Exit RefExit "
     "NextIteration RefNextIteration LoopCond EnsureShape",
     pass_through},
    {"MatrixBandPart Reverse ReverseSequence ReverseV2 Roll", same_as_input},
    {"Shape ShapeN", shapes_of_inputs},
    {"Size", scalar_output, fold_size},
    {"Rank", scalar_output, fold_rank},
    {"Fill", described_by<0>, fold_fill},
    {"ZerosLike", same_as_input, fold_like<0>},
    {"OnesLike", same_as_input, fold_like<1>},
    {"BroadcastTo SparseToDense", described_by<1>},
    {"ScatterNd", described_by<2>},
    {"Reshape", reshape, same_values},
    {"ExpandDims", expand_dims, same_values},
    {"Squeeze", squeeze, same_values},
    {"Pack", pack, fold_pack},
    {"Concat", concat<true>, fold_concat<true>},
    {"ConcatV2", concat<false>, fold_concat<false>},
    {"ConcatOffset", concat_offset},
    {"Tile", tile},
    {"MirrorPad Pad PadV2", pad},
    {"ConjugateTranspose Transpose", transpose, fold_transpose},
    {"InvertPermutation", same_as_input, fold_invert_permutation},
    {"OneHot", one_hot},
    {"SpaceToBatchND", space_and_batch<true>},
    {"BatchToSpaceND", space_and_batch<false>},
};

}  // namespace

std::span<const Rule> array_rules() { return kRules; }

}  // namespace graphplace::shapes
