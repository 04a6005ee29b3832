// Arithmetic that changes nothing is dropped.

#include <algorithm>

#include "tensorflow/grappler/rewriter.h"

namespace graphplace::tf::grappler {

namespace {

class Simplifier {
 public:
  explicit Simplifier(Rewriter& rewriter)
      : rewriter_(rewriter), shaped_(rewriter.shaped), step_(rewriter.step) {
    has_references_ = std::ranges::any_of(step_.nodes(), [&](NodeId node) {
      return std::ranges::any_of(shaped_.typed.declared_inputs(node), &TensorType::is_ref);
    });
  }

  void visit(NodeId node) {
    if (step_.form(node) != Form::written || step_.data_inputs(node).empty() ||
        shaped_.typed.output_count(node) != 1)
      return;
    if (rewriter_.graph.record(node).library == Library::blas) return absorb_transposes(node);
    if (rewriter_.reads_switch(node)) return;
    if (const auto input = handed_on(node)) return step_.set_form(node, Form::identity, *input);
    if (!undoes_input(node)) return;
    replace_input(node, 0, step_.data_inputs(step_.data_inputs(node)[0].node)[0]);
    step_.set_form(node, Form::identity, 0);
  }

 private:
  const Values* constant_values(Port tensor) const {
    const auto& values = shaped_.facts(tensor).values;
    return values && step_.is_constant(tensor.node) ? &*values : nullptr;
  }

  // Whether each element of the tensor is 0, or 1.
  bool is_all(Port tensor, int value) const {
    constexpr int64_t kMostRead = 64;
    const Graph& graph = rewriter_.graph;
    if (step_.step().fed[tensor.node]) return false;
    if (graph.op(tensor.node) == (value == 0 ? "ZerosLike" : "OnesLike")) return true;
    if (graph.op(tensor.node) == "Fill" && graph.data_inputs(tensor.node).size() == 2)
      tensor = graph.data_inputs(tensor.node)[1];
    if (graph.role(tensor.node) != Role::constant || shaped_.typed.model().has_weights_elsewhere)
      return false;
    const auto reals = graph.attr(tensor.node, "value").tensor().reals(kMostRead);
    return reals && std::ranges::all_of(*reals, [&](double each) { return each == value; });
  }

  // The input that the node's result is equal to.
  std::optional<size_t> handed_on(NodeId node) const {
    const auto inputs = step_.data_inputs(node);
    const auto keeps = [&](size_t input) {
      return rewriter_.declared.are_equal(rewriter_.behind_identities(inputs[input]), {node, 0},
                                          shaped_);
    };
    if (inputs.size() == 1) {
      const bool is_same_type =
          shaped_.typed.type(inputs[0]).dtype == shaped_.typed.type({node, 0}).dtype;
      return is_same_type && rewriter_.is(node, "AddN Cast PreventGradient StopGradient")
                 ? std::optional<size_t>(0)
                 : std::nullopt;
    }
    if (inputs.size() != 2) return std::nullopt;
    if (rewriter_.is(node, "BroadcastTo Reshape") && keeps(0)) return 0;
    if (const Values* second = constant_values(inputs[1]);
        second != nullptr && is_integer(shaped_.typed.type(inputs[1]).dtype)) {
      if (rewriter_.is(node, "Max Mean Min Prod Sum") && second->empty()) return 0;
      if (rewriter_.is(node, "Pad Tile") && keeps(0) &&
          std::ranges::all_of(*second, [](int64_t each) { return each <= 1; }))
        return 0;
      if (rewriter_.is(node, "Transpose") && std::ranges::is_sorted(*second)) return 0;
    }
    // Beside reference variables, Grappler puts a copy in the place of such arithmetic.
    if (has_references_) return std::nullopt;
    if (rewriter_.is(node, "Add AddV2 BiasAdd Sub") && is_all(inputs[1], 0) && keeps(0)) return 0;
    if (rewriter_.is(node, "Div Mul RealDiv") && is_all(inputs[1], 1) && keeps(0)) return 0;
    if (rewriter_.is(node, "Add AddV2") && is_all(inputs[0], 0) && keeps(1)) return 1;
    if (rewriter_.is(node, "Mul") && is_all(inputs[0], 1) && keeps(1)) return 1;
    return std::nullopt;
  }

  // Whether another node may read the input of `source` in its place.
  bool can_skip(NodeId source, NodeId reader) const {
    return !rewriter_.is_preserved(source) &&
           step_.inputs(source).size() == step_.data_inputs(source).size() &&
           rewriter_.placed.device(source) == rewriter_.placed.device(reader);
  }

  const Values* permutation(NodeId node) const {
    const bool transposes = rewriter_.is(node, "Transpose") && step_.data_inputs(node).size() == 2;
    return transposes ? constant_values(step_.data_inputs(node)[1]) : nullptr;
  }

  bool undoes_input(NodeId node) const {
    const NodeId source = step_.data_inputs(node)[0].node;
    if (rewriter_.graph.op_id(source) != rewriter_.graph.op_id(node) || !can_skip(source, node))
      return false;
    if (rewriter_.is(source, "Conj Invert LogicalNot Neg Reciprocal")) return true;
    const Values *outer = permutation(node), *inner = permutation(source);
    if (outer == nullptr || inner == nullptr || outer->size() != inner->size()) return false;
    for (int64_t axis = 0; const int64_t from : *outer) {
      if (from < 0 || from >= std::ssize(*inner) || (*inner)[from] != axis++) return false;
    }
    return true;
  }

  // A matmul can read a matrix either way round.
  void absorb_transposes(NodeId node) {
    if (!rewriter_.is(node, "BatchMatMul BatchMatMulV2 BatchMatMulV3 MatMul")) return;
    for (size_t i = 0; i < step_.data_inputs(node).size(); ++i) {
      const NodeId source = step_.data_inputs(node)[i].node;
      const Values* given = permutation(source);
      if (given == nullptr || given->size() < 2 || !can_skip(source, node)) continue;
      Values axes = *given;
      std::swap(axes[axes.size() - 2], axes.back());
      if (!std::ranges::is_sorted(axes)) continue;
      replace_input(node, i, step_.data_inputs(source)[0]);
      step_.flip_operand(node, i);
    }
  }

  void replace_input(NodeId node, size_t index, Port source) {
    std::vector<Port> inputs(step_.inputs(node).begin(), step_.inputs(node).end());
    inputs[index] = source;
    step_.set_inputs(node, std::move(inputs));
  }

  Rewriter& rewriter_;
  const ShapedGraph& shaped_;
  StepGraph& step_;
  bool has_references_ = false;
};

}  // namespace

void simplify_arithmetic(Rewriter& rewriter) {
  Simplifier simplifier(rewriter);
  rewriter.sweep([&](NodeId node) { simplifier.visit(node); });
}

}  // namespace graphplace::tf::grappler
