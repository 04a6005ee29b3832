#include <algorithm>

#include "analysis/shapes/folding.h"
#include "analysis/shapes/refinements.h"
#include "base/text.h"

namespace graphplace::shapes {

namespace {

// For each of an input's elements, whether it is a bound or unknown, and not the value itself.
std::vector<bool> doubtful(const Context& op, int input) {
  const TensorFacts& facts = op.facts(input);
  const auto count = facts.shape.elements();
  if (!count || *count > kMostFoldedValues) return {};
  const auto& certain = op.pass().certain->tensors[op.typed().tensor(op.source(input))].values;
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
  const std::vector<bool> flags = doubtful(op, input);
  return std::count(flags.begin(), flags.end(), true) > 0;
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

bool may_shrink_as_bounds_grow(std::string_view op) {
  return is_one_of(op, "Range Slice StridedSlice");
}

std::optional<std::vector<TensorFacts>> widest_inputs(const Context& op) {
  std::vector<TensorFacts> inputs;
  inputs.reserve(op.input_count());
  for (int i = 0; i < op.input_count(); ++i) inputs.push_back(op.facts(i));
  bool has_changed = false;
  // `widest` takes an element's place and its bound, if it has one.
  const auto widen = [&](int input, auto widest) {
    const std::vector<bool> flags =
        input < op.input_count() ? doubtful(op, input) : std::vector<bool>();
    if (std::count(flags.begin(), flags.end(), true) == 0 || is_real(op.input_dtype(input))) return;
    Values values = inputs[input].values.value_or(Values(flags.size(), kUnknownValue));
    for (size_t i = 0; i < flags.size(); ++i) {
      if (flags[i]) values[i] = widest(i, values[i]);
    }
    has_changed |= values != inputs[input].values;
    inputs[input].values = std::move(values);
  };
  const std::string_view name = op.typed().graph().op(op.node());
  const Shape& whole = op.input(0);
  if (name == "StridedSlice") {
    const auto is_backwards = [&](size_t i) { return value_at(op, 3, i) < 0; };
    const auto takes_one = [&](size_t i) {
      return i < 63 && (op.integer_attr("shrink_axis_mask") >> i & 1) != 0;
    };
    widen(1, [&](size_t i, int64_t) {
      return takes_one(i) ? kUnknownValue : is_backwards(i) ? INT64_MAX : 0;
    });
    widen(2, [&](size_t i, int64_t end) {
      return takes_one(i) ? end : is_backwards(i) ? -INT64_MAX : end > 0 ? end : INT64_MAX;
    });
  } else if (name == "Slice") {
    widen(1, [](size_t, int64_t) { return 0; });
    widen(2, [&](size_t i, int64_t size) {
      const bool is_short =
          static_cast<int>(i) < whole.rank() && size >= 0 && size < whole[static_cast<int>(i)];
      return is_short ? size : -1;
    });
  } else if (const auto step = op.scalar(2); step && op.facts(*step > 0 ? 0 : 1).is_bound) {
    // Counts are not negative.
    widen(*step > 0 ? 0 : 1,
          [&](size_t, int64_t bound) { return std::min<int64_t>(bound, *step > 0 ? 0 : -1); });
  }
  return has_changed ? std::optional(std::move(inputs)) : std::nullopt;
}

void keep_values_bounds(const Context& op, TensorFacts& output) {
  const std::string_view name = op.typed().graph().op(op.node());
  const bool first_is_bound = has_bounds_for_values(op, 0),
             second_is_bound = has_bounds_for_values(op, 1);
  if (name == "Minimum" && output.shape.elements() == 1 && !output.values &&
      !is_real(op.output_dtype())) {
    // Whatever the data, it is no more than the operand that is known.
    output.values = op.facts(0).values ? op.facts(0).values : op.facts(1).values;
    output.is_bound = true;
  }
  if (!output.values || (!first_is_bound && !second_is_bound)) return;
  const auto is_negative = [](int64_t value) { return value < 0 && value != kUnknownValue; };
  if (name == "Sub" && second_is_bound) {
    output.values = op.facts(0).values;
  } else if (is_one_of(name, "FloorMod Mod TruncateMod")) {
    output.values = op.facts(1).values;
  } else if (is_one_of(name, "Div FloorDiv TruncateDiv") && second_is_bound &&
             !is_real(op.output_dtype())) {
    divide_by_bounds(op, *output.values);
  } else if (name.starts_with("Select") && first_is_bound) {
    output.values = join(op.facts(1), op.facts(2), Join::bounds).values;
  } else if (name == "Neg" || (second_is_bound && is_one_of(name, "Div Gather GatherV2 RealDiv")) ||
             (name == "Cast" && op.input_dtype(0) == DType::boolean) ||
             (name == "Mul" &&
              std::any_of(output.values->begin(), output.values->end(), is_negative))) {
    output.values.reset();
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
