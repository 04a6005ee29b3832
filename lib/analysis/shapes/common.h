// What the rules of several families share.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "analysis/shapes/context.h"
#include "graph/shape.h"

namespace graphplace::shapes {

using Outputs = std::vector<TensorFacts>;

// An attribute that must be there, and be `least` or more.
Dim size_attr(const Context& op, std::string_view name, Dim least = 0);
// The shape that an input of exactly `count` sizes describes.
Shape sizes_in(const Context& op, int input, int count);

// Unknown if either is.
Dim dim_difference(Dim a, Dim b);
Dim dim_min(Dim a, Dim b);

// Counted from 1 for the last axis. Unknown if there is no such axis.
Dim from_end(const Shape& shape, int place);
Shape without_last(const Shape& shape, int count);
Shape with_axis(const Shape& shape, int64_t axis, Dim size);

std::vector<bool> reduced_axes(const Values& axes, int rank);
// Without the axes, which may be unknown, or with 1 in their place.
Shape reduced_shape(const Shape& shape, const std::optional<Values>& axes, bool keep_dims);
// What GatherNd takes from a tensor, by the indices in input 1.
Shape gathered_by_tuples(const Context& op, const Shape& from);

// `input` is a matrix with a row of two amounts for each axis.
Dim margins(const Context& op, int input, int axis);
Shape padded(const Context& op, Shape shape, int input);

int channel_axis(const Context& op, int rank);
// The int8 layout of cuDNN, which splits the channels over two axes.
bool has_split_channels(const Context& op);

Shape binary(const Context& op);
Shape all_alike(const Context& op);
Shape shape_attribute(const Context& op);
// Fails if the attribute, a shape or a tensor, holds a size below -1.
Shape checked_shape(const Attr& attr, Shape shape);

template <int kInput, int kRank>
Shape sized_by(const Context& op) {
  return sizes_in(op, kInput, kRank);
}

template <Dim... kDims>
Shape always(const Context&) {
  return {kDims...};
}

template <int... kInputs>
Outputs like_inputs(const Context& op) {
  return {{op.input(kInputs)}...};
}

// For a quantized result, say, which its least and greatest value follow.
template <Op::ShapeRule::OneShape kFirst>
Outputs then_scalars(const Context& op) {
  Outputs outputs = {{kFirst(op)}};
  outputs.resize(op.output_count(), {Shape::scalar()});
  return outputs;
}

// For a result that a library's private workspace follows.
template <Op::ShapeRule::OneShape kFirst>
Outputs then_unknown(const Context& op) {
  return {{kFirst(op)}};
}

// How a convolution or pooling window moves along one axis of its input.
struct Window {
  Dim output = kUnknownDim;
  int64_t stride = 1, dilation = 1;
  int64_t pad_before = 0, pad_after = 0;
};

// Completes `moves`, which has the stride, the dilation and any explicit padding. Throws Mismatch.
Window slide(Window moves, std::string_view padding, Dim input, Dim window);

// The three tensors of a sparse one.
struct SparseTensor {
  Dim count = kUnknownDim;  // Of its values.
  Shape dense;

  // From inputs that hold the indices and the dense shape.
  static SparseTensor read(const Context& op, int indices, int dense_shape);

  TensorFacts indices() const;
  TensorFacts values() const { return {{count}}; }
  TensorFacts dense_shape() const { return sizes_of(dense); }
  std::vector<TensorFacts> parts() const { return {indices(), values(), dense_shape()}; }
};

TensorFacts row_splits(Dim rows, Dim longest_row);

}  // namespace graphplace::shapes
