#include <algorithm>

#include "base/text.h"
#include "shapes/refinements.h"

namespace graphplace::shapes {

void keep_values_bounds(const Context& op, TensorFacts& output) {
  if (op.input_count() < 2) return;
  const std::string_view name = op.typed().graph().op(op.node());
  const TensorFacts &first = op.facts(0), &second = op.facts(1);
  if (name == "Sub" && second.is_bound) {
    output.values = first.values;
  } else if (is_one_of(name, "FloorMod Mod TruncateMod") && (first.is_bound || second.is_bound)) {
    output.values = second.values;
  } else if (name == "Minimum" && output.shape.elements() == 1 && !output.values &&
             !is_real(op.output_dtype())) {
    // Whatever the data, it is no more than the operand that is known.
    output.values = first.values ? first.values : second.values;
    output.is_bound = true;
  } else if (name.starts_with("Select") && first.is_bound && op.input_count() == 3) {
    output.values = join(second, op.facts(2), Join::bounds).values;
  }
}

std::vector<TensorFacts> levelled_inputs(const Context& op) {
  std::vector<TensorFacts> inputs;
  inputs.reserve(op.input_count());
  std::vector<Dim*> bounds;
  for (int i = 0; i < op.input_count(); ++i) {
    Shape& shape = inputs.emplace_back(op.facts(i)).shape;
    const Shape& certain = op.pass().certain->tensors[op.typed().tensor(op.source(i))].shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (certain.rank() == shape.rank() && certain[axis] != kUnknownDim) continue;
      if (shape[axis] != kUnknownDim) bounds.push_back(&shape[axis]);
      inputs.back().values.reset();
    }
  }
  Dim largest = 0;
  for (const Dim* bound : bounds) largest = std::max(largest, *bound);
  for (Dim* bound : bounds) *bound = largest;
  return inputs;
}

void overlay_certain(const TensorFacts& certain, TensorFacts& output) {
  if (certain.shape.has_rank() && !output.shape.has_rank()) output.shape = certain.shape;
  for (int axis = 0; axis < certain.shape.rank() && certain.shape.rank() == output.shape.rank();
       ++axis) {
    if (certain.shape[axis] != kUnknownDim) output.shape[axis] = certain.shape[axis];
  }
  if (certain.values && (!output.values || output.values->size() != certain.values->size()))
    output.values = certain.values;
  for (size_t i = 0; certain.values && i < certain.values->size(); ++i) {
    if ((*certain.values)[i] != kUnknownValue) (*output.values)[i] = (*certain.values)[i];
  }
  if (certain.shape == output.shape && certain.values == output.values && !output.contents)
    output.is_bound = false;
}

}  // namespace graphplace::shapes
