#pragma once

#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/shapes/propagate.h"
#include "graph/typed_graph.h"

namespace graphplace::shapes {

// TensorFlow would reject the node. The driver adds its name.
class Mismatch : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Larger tensors are data, not shapes or indices, and are not folded.
inline constexpr int64_t kMostFoldedValues = 256;

// All that a rule sees of a node. Checks pass when what they compare is unknown.
class Context {
 public:
  Context(InferenceState& state, NodeId node)
      : state_(state),
        typed_(state.typed),
        node_(node),
        inputs_(typed_.graph().data_inputs(node)) {}

  const TypedGraph& typed() const { return typed_; }
  NodeId node() const { return node_; }
  const Op& record() const { return typed_.graph().record(node_); }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return typed_.output_count(node_); }
  DType output_dtype() const;

  const TensorFacts& facts(int input) const;
  const Shape& input(int index) const { return facts(index).shape; }
  // With that many unknown dimensions if the rank is unknown.
  Shape input_of_rank(int index, int rank) const;
  Shape input_of_rank_at_least(int index, int rank) const;

  // An input's elements, if they are integers and every one is known.
  std::optional<Values> known_values(int input) const;
  std::optional<int64_t> scalar(int input) const;
  // A scalar input that is a size.
  Dim size_in(int input) const;
  // The shape that a vector of sizes describes. -1 becomes an unknown dimension.
  Shape shape_in(int input) const;

  // A size that depends on data. It is unknown, except in the pass that finds upper bounds.
  Dim at_most(Dim bound) const;
  // One that is known if the two ends meet.
  Dim between(Dim least, Dim most) const { return least == most ? most : at_most(most); }
  // What --batch says, for this output.
  Dim batch(int output = 0) const;
  // What --values-per-example says of the sparse values that this node yields under `name`.
  Dim values_per_example(std::string_view name = "") const;

  Attr attr(std::string_view name) const { return typed_.attr(node_, name); }
  int64_t integer_attr(std::string_view name) const { return attr(name).integer().value_or(0); }
  bool is_channels_first() const { return typed_.is_channels_first(node_); }
  // Of the node that made the handle in input 0; empty if that is not known.
  std::string_view handle_op() const;
  Attr handle_attr(std::string_view name) const;
  // Of the variable in input 0.
  Shape variable_shape() const;
  Shape shape_of_variable(NodeId variable) const;

  // For the few rules that keep state between nodes.
  InferenceState& state() const { return state_; }
  Port source(int input) const { return inputs_[input]; }
  DType input_dtype(int input) const { return typed_.type(inputs_[input]).dtype; }

  // For the driver: whether an output is only a bound, and other facts to try the rule on.
  bool used_bound() const { return used_bound_; }
  void substitute(const std::vector<TensorFacts>& inputs) { substitutes_ = &inputs; }

 private:
  InferenceState& state_;
  const TypedGraph& typed_;
  NodeId node_;
  std::span<const Port> inputs_;
  const std::vector<TensorFacts>* substitutes_ = nullptr;
  mutable bool used_bound_ = false;
};

[[noreturn]] void fail(const std::string& cause);

Shape require_same(const Shape& a, const Shape& b, std::string_view what = "shapes");
// The two dimensions as one; the message quotes the shapes that hold them.
Dim require_same(const Shape& a, int a_axis, const Shape& b, int b_axis, std::string_view what);

// A possibly negative axis, counted from 0.
int normalized_axis(int64_t axis, int rank);

// Unknown if either is.
Dim dim_sum(Dim a, Dim b);
Dim dim_product(Dim a, Dim b);
Dim exact_quotient(Dim a, Dim b);
// Of two upper bounds, the one that says more.
Dim tighter(Dim a, Dim b);

Shape broadcast(const Shape& a, const Shape& b);

// The first size; unknown for a scalar.
inline Dim rows_of(const Shape& shape) { return shape.rank() > 0 ? shape[0] : kUnknownDim; }

inline Dim elements_of(const Shape& shape) { return shape.elements().value_or(kUnknownDim); }

// One past the largest index in an input.
Dim reach_of(const Context& op, int input);

// Of the same rank, if that is known, with every size unknown.
Shape rank_only(const Shape& shape);

// The vector that holds a shape's sizes.
TensorFacts sizes_of(const Shape& shape);

// Rules that many families use.
Shape same_as_input(const Context& op);
Shape scalar_output(const Context& op);
std::optional<Values> same_values(const Context& op, const Shape& shape);

template <int kInput>
Shape same_as(const Context& op) {
  return op.input(kInput);
}

template <int kInput>
Shape described_by(const Context& op) {
  return op.shape_in(kInput);
}

// Fails unless the gradient in input `kGradient` has as many examples as the result.
template <int kGradient, Shape (*kRule)(const Context&)>
Shape per_example(const Context& op) {
  Shape shape = kRule(op);
  if (shape.rank() > 0 && op.input(kGradient).rank() > 0)
    require_same(shape, 0, op.input(kGradient), 0, "batch sizes");
  return shape;
}

}  // namespace graphplace::shapes
