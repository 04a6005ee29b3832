#include "tensorflow/shapes/inference.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/shapes/context.h"
#include "base/text.h"
#include "tensorflow/ops/ops.h"
#include "tensorflow/steps/training.h"

namespace graphplace::tf {
namespace {

class CaptureShaper {
 public:
  explicit CaptureShaper(const ShapedGraph& shaped)
      : shaped_(shaped), typed_(shaped.typed), graph_(shaped.graph()) {
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (typed_.model().is_captured_variable(node) && !shaped.variable_shape(node).is_known())
        open_[node] = shaped.variable_shape(node);
    }
  }

  std::map<NodeId, Shape> narrowed() && {
    if (open_.empty()) return {};
    const VariableHandles handles(graph_);
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (const NodeId variable = handles.written_by(node); variable != kNoNode)
        writes_[variable].push_back(node);
      if (graph_.op(node) == "ReadVariableOp") reads_[variable_in(node, 0)].push_back(node);
    }
    for (NodeId node = 0; node < graph_.size(); ++node) learn_from(node);
    for (const auto& entry : writes_) learn_from_arithmetic(entry.first);
    for (const auto& [variable, reads] : reads_) {
      if (open_.contains(variable) && !writes_.contains(variable) && is_rate(reads))
        learn(variable, Shape::scalar());
    }
    std::erase_if(open_, [&](const auto& entry) {
      return entry.second == shaped_.variable_shape(entry.first);
    });
    return std::move(open_);
  }

 private:
  void learn(NodeId variable, const Shape& shape) {
    const auto found = open_.find(variable);
    if (found != open_.end()) found->second = unify(found->second, shape).value_or(found->second);
  }

  NodeId variable_in(NodeId node, size_t input) const {
    const auto inputs = graph_.data_inputs(node);
    return input < inputs.size() ? shaped_.facts(inputs[input]).handle_of : kNoNode;
  }

  // The variable whose value is that input, in whatever type.
  NodeId value_in(NodeId node, size_t input) const {
    if (input >= graph_.data_inputs(node).size()) return kNoNode;
    NodeId source = graph_.data_inputs(node)[input].node;
    while (is_one_of(graph_.op(source), "Cast Enter Identity") &&
           !graph_.data_inputs(source).empty())
      source = graph_.data_inputs(source)[0].node;
    return graph_.op(source) == "ReadVariableOp" ? variable_in(source, 0) : kNoNode;
  }

  Dim channels_in(NodeId node) const {
    const Shape image = shaped_.input_shape(node, 0);
    return image.rank() < 2 ? kUnknownDim
                            : image[typed_.is_channels_first(node) ? 1 : image.rank() - 1];
  }

  void learn_from(NodeId node) {
    const std::string_view op = graph_.op(node);
    const auto input = [&](size_t index) { return shaped_.input_shape(node, index); };
    if (is_one_of(op, "AssignAddVariableOp AssignSubVariableOp AssignVariableOp")) {
      learn(variable_in(node, 0), input(1));
      if (variable_in(node, 0) != kNoNode)
        learn(value_in(node, 1), shaped_.variable_shape(variable_in(node, 0)));
    } else if (op.starts_with("ResourceScatter") && !mentions(op, "Nd")) {
      if (input(1).has_rank() && input(2).rank() > 0)
        learn(variable_in(node, 0), Shape{kUnknownDim} + input(2).slice(input(1).rank()));
      learn_from_sparse_update(node);
    } else if (is_optimizer_op(op)) {
      learn_from_optimizer(node);
    } else if (op == "ReadVariableOp") {
      learn(variable_in(node, 0), shaped_.output_shape(node));
    } else if (op == "ResourceGather") {
      learn_from_lookup(node);
    } else if (op == "MatMul") {
      const Dim inner = input(0).size_along(typed_.attr(node, "transpose_a").is_true() ? 0 : 1);
      learn(value_in(node, 1), typed_.attr(node, "transpose_b").is_true()
                                   ? Shape{kUnknownDim, inner}
                                   : Shape{inner, kUnknownDim});
    } else if (op == "BiasAdd" || (op.starts_with("FusedBatchNorm") && !mentions(op, "Grad"))) {
      for (size_t index = 1; index < graph_.data_inputs(node).size(); ++index)
        learn(value_in(node, index), {channels_in(node)});
    }
  }

  // An optimizer finds the distinct rows of one gradient, and writes them in the table and its
  // slots.
  void learn_from_sparse_update(NodeId write) {
    const auto inputs = graph_.data_inputs(write);
    if (inputs.size() < 2 || graph_.op(inputs[1].node) != "Unique") return;
    for (const Use& use : graph_.uses(inputs[1].node)) {
      const NodeId other = variable_in(use.consumer, 0);
      if (other != kNoNode && graph_.op(use.consumer).starts_with("ResourceScatter"))
        learn(variable_in(write, 0), shaped_.variable_shape(other));
    }
  }

  // Only the lookup's gradient tells how many rows there are.
  void learn_from_lookup(NodeId node) {
    const Shape indices = shaped_.input_shape(node, 1), rows = shaped_.output_shape(node);
    if (typed_.attr(node, "batch_dims").integer().value_or(0) != 0) return;
    if (indices.has_rank() && rows.rank() >= indices.rank())
      learn(variable_in(node, 0), Shape{kUnknownDim} + rows.slice(indices.rank()));
    const NodeId sizes = graph_.find(fmt::format("gradient_tape/{}/Const", graph_.name(node)));
    if (sizes == kNoNode || graph_.op(sizes) != "Const") return;
    Values dims = shaped_.facts({sizes, 0}).values.value_or(Values());
    for (Dim& size : dims) size = std::max(size, kUnknownDim);
    if (!dims.empty() && dims.size() <= Shape::kMaxRank) learn(variable_in(node, 0), Shape(dims));
  }

  // The variable, its slots and a dense gradient are alike, and the settings are scalars.
  void learn_from_optimizer(NodeId node) {
    const size_t count = graph_.data_inputs(node).size();
    const bool is_dense = !mentions(graph_.op(node), "Sparse");
    Shape shape;
    for (size_t i = 0; i < count; ++i) {
      const bool is_gradient = is_one_of(typed_.input_name(node, i), "delta grad");
      const Shape own = variable_in(node, i) != kNoNode
                            ? shaped_.variable_shape(variable_in(node, i))
                        : is_gradient && is_dense ? shaped_.input_shape(node, i)
                                                  : Shape();
      shape = unify(shape, own).value_or(shape);
      if (!is_gradient && typed_.input_name(node, i) != "indices")
        learn(value_in(node, i), Shape::scalar());
    }
    for (size_t i = 0; i < count; ++i) learn(variable_in(node, i), shape);
  }

  // What element-wise arithmetic makes a new value from, beside variables that are still open.
  struct Operands {
    Shape shape = Shape::scalar();  // Of all, broadcast.
    bool has_data = false;          // That is no constant and no variable.
    bool has_open_state = false;
  };

  Operands operands_of(NodeId write, NodeId variable) const {
    constexpr size_t kMostVisits = 256;
    Operands found;
    std::set<NodeId> seen;
    for (std::vector<Port> pending = {graph_.data_inputs(write).back()}; !pending.empty();) {
      const Port tensor = pending.back();
      pending.pop_back();
      if (!seen.insert(tensor.node).second) continue;
      const std::string_view op = graph_.op(tensor.node);
      const auto inputs = graph_.data_inputs(tensor.node);
      const Shape& shape = shaped_.shape(tensor);
      if (op == "ReadVariableOp" && !shape.has_rank()) {
        const NodeId other = variable_in(tensor.node, 0);
        found.has_open_state |= other != variable && writes_.contains(other);
      } else if (!shape.has_rank() && is_elementwise_op(op) && seen.size() < kMostVisits) {
        pending.insert(pending.end(), inputs.begin(), inputs.end());
      } else {
        found.has_data |= op != "ReadVariableOp" && op != "Const" &&
                          (!shaped_.facts(tensor).values || !is_elementwise_op(op));
        found.shape = shapes::broadcast(found.shape, shape);
      }
    }
    return found;
  }

  // As a metric's total does. Any other arithmetic may well broadcast a scalar over a large tensor.
  bool adds_scalar(NodeId write, NodeId variable) const {
    const NodeId sum = graph_.behind_identities(graph_.data_inputs(write).back()).node;
    const auto is_term = [&](size_t own) {
      return value_in(sum, own) == variable && shaped_.input_shape(sum, 1 - own) == Shape::scalar();
    };
    return is_one_of(graph_.op(sum), "Add AddV2") && (is_term(0) || is_term(1));
  }

  // A variable keeps its shape, so a slot has that of its gradient, and a counter that of its
  // terms.
  void learn_from_arithmetic(NodeId variable) {
    if (!open_.contains(variable)) return;
    const DType dtype = graph_.attr(variable, "dtype").type().dtype;
    bool is_counter = true, counts = is_integer(dtype);
    for (const NodeId write : writes_.at(variable)) {
      if (!graph_.op(write).ends_with("VariableOp")) return;
      try {
        const Operands operands = operands_of(write, variable);
        if (operands.shape.rank() > 0) learn(variable, operands.shape);
        is_counter &= operands.shape == Shape::scalar() && !operands.has_open_state;
        counts |= operands.has_data && adds_scalar(write, variable);
      } catch (const Mismatch&) {
        return;
      }
    }
    if (is_counter && counts) learn(variable, Shape::scalar());
  }

  // A learning rate or the like: it is never written, and only scales the updates of several
  // others.
  bool is_rate(std::vector<NodeId> pending) const {
    std::set<NodeId> seen, updated;
    while (!pending.empty()) {
      const NodeId node = pending.back();
      pending.pop_back();
      for (const Use& use : graph_.uses(node)) {
        if (use.slot == kControl || !seen.insert(use.consumer).second) continue;
        const std::string_view op = graph_.op(use.consumer);
        if (const NodeId target = variable_in(use.consumer, 0); writes_.contains(target)) {
          if (shaped_.variable_shape(target).rank() > 0) updated.insert(target);
        } else if (is_elementwise_op(op) || is_one_of(op, "Switch UnsortedSegmentSum")) {
          pending.push_back(use.consumer);
        } else if (op != "_Retval") {
          return false;
        }
      }
    }
    return updated.size() > 1;
  }

  const ShapedGraph& shaped_;
  const TypedGraph& typed_;
  const Graph& graph_;
  std::map<NodeId, Shape> open_;
  std::map<NodeId, std::vector<NodeId>> reads_, writes_;
};

}  // namespace

std::map<NodeId, Shape> narrow_captured_shapes(const ShapedGraph& shaped) {
  return CaptureShaper(shaped).narrowed();
}

}  // namespace graphplace::tf
