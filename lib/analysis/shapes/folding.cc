#include "analysis/shapes/folding.h"

namespace graphplace::shapes {

Scalar value_at(const Context& op, int input, size_t offset) {
  const Folded& values = op.facts(input).values;
  return values && offset < values->size() ? (*values)[offset] : kUnknownValue;
}

std::optional<int64_t> offset_of(const Shape& shape, const Index& index) {
  if (static_cast<int>(index.size()) != shape.rank() || shape.elements() == 0) return std::nullopt;
  int64_t offset = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (index[axis] < 0 || index[axis] >= shape[axis]) return std::nullopt;
    offset = offset * shape[axis] + index[axis];
  }
  return offset;
}

Scalar element(const TensorFacts& tensor, const Index& index) {
  if (!tensor.values) return kUnknownValue;
  const auto offset = offset_of(tensor.shape, index);
  return offset ? (*tensor.values)[*offset] : kUnknownValue;
}

Scalar broadcast_element(const TensorFacts& tensor, const Index& index) {
  const int rank = tensor.shape.rank();
  if (!tensor.values || rank > static_cast<int>(index.size())) return kUnknownValue;
  Index own(index.end() - rank, index.end());
  for (int axis = 0; axis < rank; ++axis) {
    if (tensor.shape[axis] == 1) own[axis] = 0;
  }
  return element(tensor, own);
}

Folded tabulate(const Shape& shape, const std::function<Scalar(const Index&)>& value) {
  const auto count = shape.elements();
  if (!count || *count > kMostFoldedValues) return std::nullopt;
  Values values(*count);
  Index index(shape.rank(), 0);
  for (Scalar& slot : values) {
    slot = value(index);
    for (int axis = shape.rank() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) {
      index[axis] = 0;
    }
  }
  const bool is_blank = *count > 0 && std::ranges::count(values, kUnknownValue) == *count;
  return is_blank ? Folded() : values;
}

Folded rearranged(const TensorFacts& tensor, const Shape& shape,
                  const std::function<int64_t(int, int64_t)>& source) {
  if (!tensor.values || tensor.shape.rank() != shape.rank()) return std::nullopt;
  return tabulate(shape, [&](Index index) {
    for (int axis = 0; axis < shape.rank(); ++axis) index[axis] = source(axis, index[axis]);
    return element(tensor, index);
  });
}

}  // namespace graphplace::shapes
