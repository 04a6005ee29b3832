// Grappler combines the smallest operands of a product or a sum first. In (gradient * softmax) *
// scale that makes a scaled copy of the softmax early, which lives until the backward pass.

#include <algorithm>
#include <array>

#include "tensorflow/grappler/rewriter.h"

namespace graphplace::tf::grappler {

namespace {

class Regrouper {
 public:
  explicit Regrouper(Rewriter& rewriter)
      : rewriter_(rewriter), step_(rewriter.step), readers_(step_.size()), is_done_(step_.size()) {
    for (const NodeId node : step_.nodes()) {
      for (const Port& input : step_.inputs(node)) ++readers_[step_.index(input.node)];
    }
  }

  void visit(NodeId outer) {
    if (!is_associative(outer)) return;
    const auto operands = step_.data_inputs(outer);
    for (const size_t side : {0, 1}) {
      const NodeId inner = operands[side].node;
      if (!is_associative(inner) || rewriter_.graph.op(inner) != rewriter_.graph.op(outer) ||
          readers_[step_.index(inner)] != 1 ||
          rewriter_.placed.device(inner) != rewriter_.placed.device(outer) ||
          !is_whole({inner, 0}, outer))
        continue;
      return regroup(
          outer, inner,
          {step_.data_inputs(inner)[0], step_.data_inputs(inner)[1], operands[1 - side]});
    }
  }

 private:
  bool is_associative(NodeId node) const {
    return rewriter_.is(node, "Add AddV2 Mul") && !rewriter_.is_preserved(node) &&
           !is_done_[step_.index(node)] && !rewriter_.reads_switch(node) &&
           step_.inputs(node).size() == 2 && step_.data_inputs(node).size() == 2;
  }

  bool is_whole(Port operand, NodeId outer) const {
    return rewriter_.declared.are_equal(operand, {outer, 0}, rewriter_.shaped);
  }

  void regroup(NodeId outer, NodeId inner, std::array<Port, 3> leaves) {
    for (const Port& leaf : leaves) {
      if (!is_whole(leaf, outer) && !rewriter_.declared.is_static(leaf, rewriter_.shaped)) return;
    }
    // Equal ones stay in the order of their names, in which Grappler has put them before.
    const auto rank = [&](Port leaf) {
      return std::pair(is_whole(leaf, outer), rewriter_.graph.name(leaf.node));
    };
    if (rank(leaves[1]) < rank(leaves[0])) std::swap(leaves[0], leaves[1]);
    std::ranges::stable_sort(leaves, {}, [&](Port leaf) { return rank(leaf).first; });
    if (is_whole(leaves[0], outer) || !is_whole(leaves[2], outer)) return;
    is_done_[step_.index(outer)] = is_done_[step_.index(inner)] = true;
    if (is_whole(leaves[1], outer)) {
      step_.set_inputs(inner, {leaves[1], leaves[0]});
      step_.set_inputs(outer, {{inner, 0}, leaves[2]});
    } else {
      // The two small ones are combined first, which costs nothing of note.
      step_.set_inputs(inner, {leaves[2], leaves[0]});
      step_.set_form(inner, Form::identity, 0);
      step_.set_inputs(outer, {{inner, 0}, leaves[1]});
    }
  }

  Rewriter& rewriter_;
  StepGraph& step_;
  std::vector<int32_t> readers_;
  std::vector<bool> is_done_;
};

}  // namespace

void minimize_broadcasts(Rewriter& rewriter) {
  Regrouper regrouper(rewriter);
  rewriter.sweep([&](NodeId node) { regrouper.visit(node); });
}

}  // namespace graphplace::tf::grappler
