#include "analysis/shapes/context.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quantities.h"

namespace graphplace::shapes {

DType Context::output_dtype() const {
  return output_count() > 0 ? typed_.type({node_, 0}).dtype : DType::unknown;
}

const TensorFacts& Context::facts(int input) const {
  if (input < 0 || input >= input_count()) {
    fail(fmt::format("it has {}, and needs more", counted(input_count(), "input")));
  }
  return substitutes_ != nullptr ? (*substitutes_)[input] : state_.facts(inputs_[input]);
}

Shape Context::input_of_rank(int index, int rank) const {
  const Shape& shape = input(index);
  if (!shape.has_rank()) return Shape::of_rank(rank);
  if (shape.rank() != rank) {
    fail(fmt::format("input {} is {}, but must have rank {}", index, shape.to_string(), rank));
  }
  return shape;
}

Shape Context::input_of_rank_at_least(int index, int rank) const {
  const Shape& shape = input(index);
  if (shape.has_rank() && shape.rank() < rank) {
    fail(fmt::format("input {} is {}, but must have rank {} or more", index, shape.to_string(),
                     rank));
  }
  return shape;
}

std::optional<Values> Context::known_values(int input) const {
  const std::optional<Values>& values = facts(input).values;
  if (!values || std::ranges::count(*values, kUnknownValue) > 0) return std::nullopt;
  if (is_real(input_dtype(input))) return std::nullopt;
  return values;
}

std::optional<int64_t> Context::scalar(int input) const {
  const auto values = known_values(input);
  if (!values || values->size() != 1) return std::nullopt;
  return values->front();
}

Dim Context::size_in(int input) const {
  const auto size = scalar(input);
  if (size && *size < 0) fail(fmt::format("input {} is a size, but is {}", input, *size));
  return size.value_or(kUnknownDim);
}

Shape Context::shape_in(int input) const {
  const TensorFacts& sizes = facts(input);
  const auto rank = sizes.shape.elements();
  if (!rank || *rank > Shape::kMaxRank) return {};
  if (!sizes.values) return Shape::of_rank(static_cast<int>(*rank));
  std::vector<Dim> dims;
  for (const int64_t size : *sizes.values) {
    if (size < -1 && size != kUnknownValue) fail(fmt::format("{} is not a size", size));
    dims.push_back(std::max(size, kUnknownDim));
  }
  return Shape(std::move(dims));
}

Dim Context::at_most(Dim bound) const {
  used_bound_ = true;
  state_.has_bounds |= bound != kUnknownDim;
  return state_.is_bounding() ? bound : kUnknownDim;
}

Dim Context::batch(int output) const {
  state_.result.batched.insert({node_, output});
  return state_.inputs.batch.value_or(kUnknownDim);
}

Dim Context::values_per_example(std::string_view name) const {
  const std::string_view own = typed_.graph().name(node_);
  if (name.empty()) name = own;
  const auto count = find_count(state_.inputs.values_per_example, name, own);
  state_.result.sparse_sources.insert({node_, std::string(name), count.has_value()});
  return count.value_or(kUnknownDim);
}

Shape Context::variable_shape() const {
  return facts(0).handle_of == kNoNode ? Shape() : shape_of_variable(facts(0).handle_of);
}

Shape Context::shape_of_variable(NodeId variable) const {
  const auto found = state_.result.variables.find(variable);
  if (found == state_.result.variables.end())
    return ShapedGraph{typed_, state_.result}.variable_shape(variable);
  const auto& [shape, largest] = found->second;
  if (shape == largest) return shape;
  used_bound_ = state_.has_bounds = true;
  return state_.is_bounding() ? largest : shape;
}

std::string_view Context::handle_op() const {
  const NodeId owner = facts(0).handle_of;
  return owner == kNoNode ? "" : typed_.graph().op(owner);
}

Attr Context::handle_attr(std::string_view name) const {
  const NodeId owner = facts(0).handle_of;
  return owner == kNoNode ? Attr() : typed_.attr(owner, name);
}

void fail(const std::string& cause) { throw Mismatch(cause); }

Shape require_same(const Shape& a, const Shape& b, std::string_view what) {
  const auto both = unify(a, b);
  if (!both) fail(fmt::format("the {} differ: {} and {}", what, a.to_string(), b.to_string()));
  return *both;
}

Dim require_same(const Shape& a, int a_axis, const Shape& b, int b_axis, std::string_view what) {
  const auto both = unify({a[a_axis]}, {b[b_axis]});
  if (!both) fail(fmt::format("the {} differ: {} and {}", what, a.to_string(), b.to_string()));
  return (*both)[0];
}

int normalized_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail(fmt::format("rank {} has no axis {}", rank, axis));
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dim dim_sum(Dim a, Dim b) {
  Dim sum = kUnknownDim;
  if (a >= 0 && b >= 0 && __builtin_add_overflow(a, b, &sum)) fail("a size overflows 64 bits");
  return sum;
}

Dim dim_product(Dim a, Dim b) {
  Dim product = kUnknownDim;
  if (a >= 0 && b >= 0 && __builtin_mul_overflow(a, b, &product)) fail("a size overflows 64 bits");
  return product;
}

Dim exact_quotient(Dim a, Dim b) {
  if (a < 0 || b < 0) return kUnknownDim;
  if (b == 0 || a % b != 0) fail(fmt::format("{} does not divide by {}", a, b));
  return a / b;
}

Dim tighter(Dim a, Dim b) { return a < 0 || b < 0 ? std::max(a, b) : std::min(a, b); }

Shape broadcast(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return {};
  Shape result = a.rank() >= b.rank() ? a : b;
  for (int back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    const Dim x = a[a.rank() - back], y = b[b.rank() - back];
    if (x != y && x != 1 && y != 1 && x != kUnknownDim && y != kUnknownDim) {
      fail(fmt::format("{} and {} do not broadcast", a.to_string(), b.to_string()));
    }
    result[result.rank() - back] = x == 1 ? y : y == 1 ? x : std::max(x, y);
  }
  return result;
}

Dim reach_of(const Context& op, int input) {
  const TensorFacts& indices = op.facts(input);
  if (const auto values = op.known_values(input))
    return values->empty() ? 0 : dim_sum(std::ranges::max(*values), 1);
  return indices.ranges.size() == 1 ? op.between(indices.ranges[0].covered, indices.ranges[0].limit)
                                    : kUnknownDim;
}

Shape rank_only(const Shape& shape) {
  return shape.has_rank() ? Shape::of_rank(shape.rank()) : shape;
}

TensorFacts sizes_of(const Shape& shape) {
  if (!shape.has_rank()) return {{kUnknownDim}};
  Values sizes = shape.dims();
  std::ranges::replace(sizes, kUnknownDim, kUnknownValue);
  return {{shape.rank()}, sizes};
}

Shape same_as_input(const Context& op) { return op.input(0); }

Shape scalar_output(const Context&) { return Shape::scalar(); }

std::optional<Values> same_values(const Context& op, const Shape&) { return op.facts(0).values; }

}  // namespace graphplace::shapes
