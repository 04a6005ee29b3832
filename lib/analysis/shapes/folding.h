// Arithmetic on the elements of small integer tensors, any of which may be unknown.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "analysis/shapes/context.h"

namespace graphplace::shapes {

using Folded = std::optional<Values>;
using Scalar = int64_t;
// A position in a tensor: one entry for each axis.
using Index = std::vector<int64_t>;

// Each gives kUnknownValue where the result would overflow.
inline Scalar add(Scalar a, Scalar b) {
  return __builtin_add_overflow(a, b, &a) ? kUnknownValue : a;
}
inline Scalar subtract(Scalar a, Scalar b) {
  return __builtin_sub_overflow(a, b, &a) ? kUnknownValue : a;
}
inline Scalar multiply(Scalar a, Scalar b) {
  return __builtin_mul_overflow(a, b, &a) ? kUnknownValue : a;
}
inline Scalar larger(Scalar a, Scalar b) { return std::max(a, b); }
inline Scalar smaller(Scalar a, Scalar b) { return std::min(a, b); }

template <Scalar (*kApply)(Scalar, Scalar)>
Scalar apply(Scalar a, Scalar b) {
  return a == kUnknownValue || b == kUnknownValue ? kUnknownValue : kApply(a, b);
}

// These three give kUnknownValue for a position that the tensor lacks.
Scalar value_at(const Context& op, int input, size_t offset);
Scalar element(const TensorFacts& tensor, const Index& index);
// `index` is a position in a shape that the tensor is broadcast to.
Scalar broadcast_element(const TensorFacts& tensor, const Index& index);

// The row-major offset of `index`, if it lies within `shape`, which is small.
std::optional<int64_t> offset_of(const Shape& shape, const Index& index);

// The value at each position of `shape`. Nothing if that is unknown or large.
Folded tabulate(const Shape& shape, const std::function<Scalar(const Index&)>& value);

// A tensor of `shape` that takes each element from where `source` points, along each axis alone.
Folded rearranged(const TensorFacts& tensor, const Shape& shape,
                  const std::function<int64_t(int axis, int64_t position)>& source);

}  // namespace graphplace::shapes
