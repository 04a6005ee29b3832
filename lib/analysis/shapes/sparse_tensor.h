#pragma once

#include <vector>

#include "analysis/shapes/context.h"

namespace graphplace::shapes {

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
