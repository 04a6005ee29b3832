// What depends on no input is computed once, and stays on its device.

#include <algorithm>

#include "tensorflow/grappler/rewriter.h"

namespace graphplace::tf::grappler {

namespace {

// A larger result is computed in each step, unless its inputs are as large.
constexpr int64_t kLargestFolded = 10 << 20;

class ConstantFolder {
 public:
  explicit ConstantFolder(Rewriter& rewriter) : rewriter_(rewriter), step_(rewriter.step) {}

  void visit(NodeId node) {
    const bool folds = rewriter_.graph.role(node) != Role::constant && rewriter_.is_pure(node) &&
                       !rewriter_.reads_switch(node) && can_fold(node);
    if (folds) step_.set_form(node, Form::constant);
  }

 private:
  bool is_static(Port tensor) const {
    return rewriter_.declared.is_static(tensor, rewriter_.shaped);
  }
  bool is_constant(Port tensor) const {
    return step_.is_constant(tensor.node) && !step_.step().fed[tensor.node] &&
           step_.call_of(tensor.node) == nullptr;
  }

  bool can_fold(NodeId node) const {
    const ShapedGraph& shaped = rewriter_.shaped;
    const auto inputs = step_.data_inputs(node);
    const int32_t outputs = shaped.typed.output_count(node);
    if (inputs.empty() || outputs == 0) return false;
    if (rewriter_.graph.role(node) == Role::metadata) {
      return rewriter_.is(node, "Rank")
                 ? rewriter_.declared.shaped().shape(inputs[0]).has_rank()
                 : std::ranges::all_of(inputs, [&](const Port& input) { return is_static(input); });
    }
    if (rewriter_.is(node, "BroadcastGradientArgs") && resolves_broadcast(inputs[0], inputs[1]))
      return true;
    int64_t given = 0, taken = 0;
    for (int32_t slot = 0; slot < outputs; ++slot) {
      if (!is_static({node, slot})) return false;
      const auto bytes = shaped.shape({node, slot}).bytes(shaped.typed.type({node, slot}).dtype);
      if (!bytes) return false;
      given = saturating_sum(given, *bytes);
    }
    // One value stands for all of these in the graph, so they are folded at any size.
    if (rewriter_.is(node, "OnesLike ZerosLike")) return true;
    if (rewriter_.is(node, "Fill")) return is_constant(inputs[1]);
    for (const Port& input : inputs) {
      if (!is_constant(input)) return false;
      taken = saturating_sum(taken, shaped.bytes(input).value_or(0));
    }
    return shaped.typed.kernels(node)[DeviceSpec::kCpu] && given <= std::max(taken, kLargestFolded);
  }

  // Whether the axes along which two operands are broadcast are the same in every run. Grappler
  // lines the two shapes up at their first axes for this.
  bool resolves_broadcast(Port a, Port b) const {
    const ShapedGraph declared = rewriter_.declared.shaped();
    const auto is_shape = [&](Port sizes) {
      return declared.facts(sizes).values &&
             (is_constant(sizes) || rewriter_.is(sizes.node, "Shape"));
    };
    if (!is_shape(a) || !is_shape(b) || !rewriter_.declared.share_symbol(a, b)) return false;
    const Values &first = declared.facts(a).values.value(),
                 &second = declared.facts(b).values.value();
    for (size_t axis = 0; axis < std::max(first.size(), second.size()); ++axis) {
      const auto is_open = [&](const Values& sizes) {
        return axis < sizes.size() && sizes[axis] == kUnknownValue;
      };
      if (is_open(first) != is_open(second)) return false;
    }
    return true;
  }

  Rewriter& rewriter_;
  StepGraph& step_;
};

}  // namespace

void fold_constants(Rewriter& rewriter) {
  ConstantFolder folder(rewriter);
  rewriter.sweep([&](NodeId node) { folder.visit(node); });
}

}  // namespace graphplace::tf::grappler
