#include <algorithm>

#include "analysis/shapes/folding.h"
#include "analysis/shapes/refinements.h"

namespace graphplace::shapes {

namespace {

// For each of an input's elements, whether it is a bound or unknown, and not the value itself.
std::vector<bool> doubtful(const Context& op, int input) {
  const TensorFacts& facts = op.facts(input);
  const auto count = facts.shape.elements();
  if (!count || *count > kMostFoldedValues) return {};
  const auto& certain = op.state().certain->tensors[op.typed().tensor(op.source(input))].values;
  std::vector<bool> flags(*count);
  for (size_t i = 0; i < flags.size(); ++i) {
    const bool is_certain = certain && i < certain->size() && (*certain)[i] != kUnknownValue;
    flags[i] =
        !facts.values || (*facts.values)[i] == kUnknownValue || (facts.is_bound && !is_certain);
  }
  return flags;
}

bool has_bounds_for_values(const Context& op, int input) {
  if (input >= op.input_count() || !op.facts(input).is_bound) return false;
  return std::ranges::count(doubtful(op, input), true) > 0;
}

bool has_any_bound(const Context& op) {
  return has_bounds_for_values(op, 0) || has_bounds_for_values(op, 1);
}

// A count over itself is 1, as in the gradient of a sum. Any other divisor may be 1.
void divide_by_bounds(const Context& op, Values& quotients) {
  const std::vector<bool> flags = doubtful(op, 1);
  const Values dividends = op.facts(0).values.value_or(Values()),
               divisors = op.facts(1).values.value_or(Values());
  for (size_t i = 0; i < quotients.size() && !dividends.empty() && !divisors.empty(); ++i) {
    const int64_t dividend = dividends[i % dividends.size()];
    if (flags[i % flags.size()] &&
        (!has_bounds_for_values(op, 0) || dividend != divisors[i % divisors.size()]))
      quotients[i] = dividend;
  }
}

}  // namespace

void widen(const Context& op, std::vector<TensorFacts>& inputs, int input,
           const std::function<int64_t(size_t, int64_t)>& widest) {
  const std::vector<bool> flags =
      input < op.input_count() ? doubtful(op, input) : std::vector<bool>();
  if (std::ranges::count(flags, true) == 0 || is_real(op.input_dtype(input))) return;
  Values values = inputs[input].values.value_or(Values(flags.size(), kUnknownValue));
  for (size_t i = 0; i < flags.size(); ++i) {
    if (flags[i]) values[i] = widest(i, values[i]);
  }
  inputs[input].values = std::move(values);
}

std::optional<std::vector<TensorFacts>> widest_inputs(const Context& op) {
  std::vector<TensorFacts> given(op.input_count());
  for (int i = 0; i < op.input_count(); ++i) given[i] = op.facts(i);
  std::vector<TensorFacts> inputs = given;
  op.record().widest(op, inputs);
  return inputs != given ? std::optional(std::move(inputs)) : std::nullopt;
}

void bound_minimum(const Context& op, TensorFacts& output) {
  if (output.shape.elements() != 1 || output.values || is_real(op.output_dtype())) return;
  // Whatever the data, it is no more than the operand that is known.
  output.values = op.facts(0).values ? op.facts(0).values : op.facts(1).values;
  output.is_bound = true;
}

void bound_difference(const Context& op, TensorFacts& output) {
  if (output.values && has_bounds_for_values(op, 1)) output.values = op.facts(0).values;
}

void bound_remainder(const Context& op, TensorFacts& output) {
  if (output.values && has_any_bound(op)) output.values = op.facts(1).values;
}

void bound_quotient(const Context& op, TensorFacts& output) {
  if (!output.values || !has_bounds_for_values(op, 1)) return;
  is_real(op.output_dtype()) ? output.values.reset() : divide_by_bounds(op, *output.values);
}

void bound_selection(const Context& op, TensorFacts& output) {
  if (output.values && has_bounds_for_values(op, 0))
    output.values = join(op.facts(1), op.facts(2), JoinMode::bounds).values;
}

void bound_product(const Context& op, TensorFacts& output) {
  const auto is_negative = [](int64_t value) { return value < 0 && value != kUnknownValue; };
  if (output.values && std::ranges::any_of(*output.values, is_negative))
    unbounded_by_any(op, output);
}

void bound_cast(const Context& op, TensorFacts& output) {
  if (op.input_dtype(0) == DType::boolean) unbounded_by_any(op, output);
}

void unbounded_by_any(const Context& op, TensorFacts& output) {
  if (has_any_bound(op)) output.values.reset();
}

void unbounded_by_second(const Context& op, TensorFacts& output) {
  if (has_bounds_for_values(op, 1)) output.values.reset();
}

std::vector<TensorFacts> levelled_inputs(const Context& op) {
  std::vector<TensorFacts> inputs;
  inputs.reserve(op.input_count());
  std::vector<Dim*> bounds;
  for (int i = 0; i < op.input_count(); ++i) {
    Shape& shape = inputs.emplace_back(op.facts(i)).shape;
    const Shape& certain = op.state().certain->tensors[op.typed().tensor(op.source(i))].shape;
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
