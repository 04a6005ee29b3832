#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "catalog/typed_graph.h"
#include "graph/shape.h"

namespace graphplace {

// The elements of a small integer or bool tensor, any of which may be unknown.
using Values = std::vector<int64_t>;
inline constexpr int64_t kUnknownValue = std::numeric_limits<int64_t>::min();

// What is known of a tensor without running the graph.
struct TensorFacts {
  Shape shape;
  std::optional<Values> values;
  NodeId handle_of = kNoNode;  // The variable, queue or table that it stands for.
  bool is_dead = false;        // On the branch that a Switch is known not to take.
};

// What the user says of the inputs.
struct InputShapes {
  std::optional<int64_t> batch;
  std::map<Port, Shape> fixed;
  bool fixed_use_batch = false;
};

// `specs` are "NAME=8x224x224x3", where B stands for the batch. Throws Error.
InputShapes parse_input_shapes(const TypedGraph& typed, const std::vector<std::string>& specs,
                               std::optional<int64_t> batch);

struct ShapeMismatch {
  std::string cause;
  bool is_in_branch = false;  // Of a `cond`, so the node may never run.
};

struct Shapes {
  std::vector<TensorFacts> tensors;  // Indexed by TensorId.
  std::vector<bool> dead;            // Nodes that do not run.
  std::map<NodeId, ShapeMismatch> mismatches;
  std::vector<NodeId> without_rule;
  std::vector<NodeId> open_inputs;  // Inputs whose shapes are still not fully known.
  bool batch_is_unused = false;
};

// A typed graph with its shapes: what the later stages read.
struct ShapedGraph {
  const TypedGraph& typed;
  const Shapes& shapes;

  const Graph& graph() const { return typed.graph(); }
  const TensorFacts& facts(Port port) const { return shapes.tensors[typed.tensor(port)]; }
  const Shape& shape(Port port) const { return facts(port).shape; }
  // Of strings, known only for a constant.
  std::optional<int64_t> bytes(Port port) const {
    const DType dtype = typed.type(port).dtype;
    const bool is_text = dtype == DType::string && graph().op(port.node) == "Const";
    return is_text ? typed.attr(port.node, "value").tensor().bytes() : shape(port).bytes(dtype);
  }
  // Unknown if there is no such input or output.
  Shape input_shape(NodeId node, size_t index) const {
    const auto inputs = graph().data_inputs(node);
    return index < inputs.size() ? shape(inputs[index]) : Shape();
  }
  Shape output_shape(NodeId node) const {
    return typed.output_count(node) > 0 ? shape({node, 0}) : Shape();
  }
};

Shapes infer_shapes(const TypedGraph& typed, const InputShapes& inputs);

// The mismatches among the nodes marked in `relevant`, and what keeps their shapes unknown.
Diagnostics review_shapes(const ShapedGraph& shaped, const std::vector<bool>& relevant);

}  // namespace graphplace
