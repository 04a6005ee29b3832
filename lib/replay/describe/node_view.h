#pragma once

#include <string_view>
#include <variant>

#include "analysis/shapes/shapes.h"
#include "replay/kernel.h"

namespace graphplace::replay {

struct Unsupported {
  std::string reason;
};

Unsupported no_kernel_for(DType dtype);

// The kernel that a node runs, if the back ends have it.
std::variant<Task, Unsupported> describe_node(const ShapedGraph& shaped, NodeId node);

// All that a rule sees of a node. Each method throws Unsupported rather than let a rule describe a
// kernel that the node does not run.
struct NodeView {
  const ShapedGraph& shaped;
  NodeId node;

  std::string_view op() const { return shaped.graph().op(node); }
  bool is(std::string_view ops) const;
  Attr attr(std::string_view name) const { return shaped.typed.attr(node, name); }
  bool is_channels_first() const { return shaped.typed.is_channels_first(node); }
  int input_count() const { return static_cast<int>(shaped.graph().data_inputs(node).size()); }
  Port source(int input) const;
  // The place of the input that the op calls so, if the node has it.
  std::optional<int> find_input(std::string_view name) const;
  // Whether the input is the same in every run, and the runtime knows that.
  bool is_constant(int input) const;

  // Known, and not empty.
  Shape input(int index) const { return usable(shaped.shape(source(index))); }
  Shape output() const { return usable(shaped.output_shape(node)); }
  // Of the variable behind a handle or a reference, or else of the input itself.
  Shape variable(int input) const;
  static Shape usable(Shape shape);

  // An input's integers, and one of them, which may be kUnknownValue. `what` names them.
  Values values(int input, std::string_view what) const;
  int64_t value_at(int input, size_t index) const;
  // A scalar input as an axis of a tensor of that rank.
  int axis(int input, int rank) const;

  // For arithmetic on an input.
  Element floating(int input) const;
  Element floating_result() const;
  // The same, for a kernel that also takes int32, int64 and masks.
  Element number(int input) const;
  // For a cast.
  static Element exactly(DType dtype);
  // For kernels that only move the result's elements, any of its size will do.
  static Element moved(DType dtype);
  Element moved_result() const { return moved(result_dtype()); }
  DType dtype(int input) const { return shaped.typed.type(source(input)).dtype; }
  DType result_dtype() const;
};

Shape of_rank(Shape shape, int least, int most = Shape::kMaxRank);
inline int64_t count_of(const Shape& shape) { return shape.elements().value_or(0); }
Dims dims_of(const Shape& shape);

}  // namespace graphplace::replay
