#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/shapes/common.h"
#include "analysis/shapes/folding.h"
#include "onnx/program/program.h"

namespace graphplace::onnx::ops {

using shapes::dim_difference;
using shapes::dim_min;
using shapes::dim_sum;
using shapes::exact_quotient;
using shapes::fail;
using shapes::Folded;
using shapes::from_end;
using shapes::Index;
using shapes::normalized_axis;
using shapes::rank_only;
using shapes::Scalar;
using shapes::tabulate;
using shapes::without_last;

enum class Phase : uint8_t {
  loading,   // As ONNX's own inference, which decides what is folded and which buffers are shared.
  running,   // With the sizes of the inputs.
  bounding,  // The same, with each size that depends on data as large as it can be.
};

// All that a rule sees of a node. An input that is left out is one of which nothing is known.
class Context {
 public:
  Context(const Node& of_node, std::vector<const Facts*> inputs, Phase of_phase)
      : node(of_node), phase(of_phase), inputs_(std::move(inputs)) {}

  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(node.outputs.size()); }
  bool has(int index) const { return index < input_count() && inputs_[index] != nullptr; }
  const Facts& facts(int index) const;
  const Shape& input(int index) const { return facts(index).shape; }
  // With that many unknown sizes if the rank is unknown.
  Shape input_of_rank(int index, int rank) const;
  Element element(int index) const {
    return has(index) ? node.inputs[index]->element() : Element::unknown;
  }
  Element output_element() const {
    return node.output() != nullptr ? node.output()->element() : Element::unknown;
  }

  // An input's elements, if every one is known.
  std::optional<Values> integers(int index) const;
  std::optional<std::vector<double>> numbers(int index) const;
  std::optional<int64_t> integer_in(int index) const;
  // What later opsets take as an input and earlier ones as an attribute. Empty if there is neither.
  std::optional<Values> list(std::string_view attr, int index) const;
  // The shape that a vector of sizes describes.
  Shape shape_in(int index) const;

  int64_t integer(std::string_view attr, int64_t otherwise = 0) const {
    return node.integer(attr, otherwise);
  }
  // One that must be 1 or more.
  Dim count(std::string_view attr) const;
  int axis(int rank, int64_t otherwise = 0) const {
    return normalized_axis(integer("axis", otherwise), rank);
  }

  // A size that depends on data.
  Dim at_most(Dim bound) const {
    used_bound = true;
    return phase == Phase::bounding ? bound : kUnknownDim;
  }

  const Node& node;
  Phase phase;
  mutable bool used_bound = false;

 private:
  std::vector<const Facts*> inputs_;
};

// These keep a named dimension wherever ONNX's inference does.
Dim times(Dim a, Dim b);
Dim product_of(const Shape& shape);
Shape broadcast(const Shape& a, const Shape& b);
// Two sizes that must be equal, as one.
Dim agree(Dim a, Dim b, std::string_view what);

// The release and the GPU that run a kernel.
struct Target {
  const Catalog& catalog;
  double compute_capability;
};
// The bytes of each buffer, in order. The outputs come first, unless kOutputs marks their turn.
using Scratch = std::vector<int64_t>;
inline constexpr int64_t kOutputs = -1, kFreeAll = -2;
// Until kFreeAll, the buffers are asked for outside the run's CUDA stream.
inline constexpr int64_t kWithoutStream = -3;

// What is known of one op. Without `shape`, its outputs have the shapes that the file declares.
struct Rule {
  using Outputs = std::vector<Facts>;
  struct ShapeRule {
    constexpr ShapeRule() = default;
    constexpr ShapeRule(Shape (*rule)(const Context&)) : one(rule) {}
    constexpr ShapeRule(Outputs (*rule)(const Context&)) : each(rule) {}
    constexpr explicit operator bool() const { return one != nullptr || each != nullptr; }

    Shape (*one)(const Context&) = nullptr;  // Which every output has.
    Outputs (*each)(const Context&) = nullptr;
  };

  ShapeRule shape;
  // The elements of a small output 0, given its shape.
  Folded (*fold)(const Context&, const Shape&) = nullptr;
  // For an output whose type does not follow from the schema.
  ValueType (*type)(const Node&, size_t output) = nullptr;
  // Whether larger inputs give no smaller values, so that upper bounds can be folded.
  bool is_monotonic = false;
  // The buffers that its CUDA kernel holds while it runs. Every shape is known.
  Scratch (*scratch)(const Context&, const Target&) = nullptr;
  Op op;  // Its cost and its replay kernel.
};
using Outputs = Rule::Outputs;

struct Row {
  std::string_view names;  // Separated by spaces. "ms." stands for "com.microsoft.".
  Rule rule;
};

// For an op that is not listed, one that says nothing.
const Rule& find_rule(std::string_view op);

std::span<const Row> elementwise_rules();
std::span<const Row> layout_rules();
std::span<const Row> slicing_rules();
std::span<const Row> matrix_rules();
std::span<const Row> window_rules();
std::span<const Row> transformer_rules();
std::span<const Row> sequence_rules();

// Rules that many families use.
Shape same_shape(const Context& op);
Shape broadcast_inputs(const Context& op);
Shape scalar(const Context& op);
int64_t bytes_as(DType dtype, const Shape& shape);
// Of a tensor with the type of input 0.
int64_t bytes_like(const Context& op, const Shape& shape);
// FusedMatMul can also move the first axis behind the other batch axes.
Shape as_multiplied(const Shape& shape, bool is_transposed, bool moves_batch = false);
Shape matmul_of(const Shape& a, const Shape& b);
Folded same_values(const Context& op, const Shape& shape);
ValueType type_of_input(const Node& node, size_t output);
// The attribute `dtype`, or else the type of input 0, or else float32.
ValueType type_in_dtype(const Node& node, size_t output);

template <int kInput>
ValueType type_like(const Node& node, size_t) {
  return node.input(kInput) != nullptr ? node.input(kInput)->type : ValueType();
}

}  // namespace graphplace::onnx::ops
