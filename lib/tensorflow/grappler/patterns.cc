// The remapper's patterns that are no chain of nodes: GELU after a matmul, Keras 2's layer norm,
// and swish. oneDNN has a kernel for each. Only a replay takes them; memory counts their tensors.

#include <algorithm>
#include <set>

#include "base/text.h"
#include "tensorflow/grappler/rewriter.h"

namespace graphplace::tf::grappler {
namespace {

using Pattern = StepGraph::Pattern;

class Matcher {
 public:
  explicit Matcher(Rewriter& rewriter)
      : rewriter_(rewriter), step_(rewriter.step), uses_(step_.size()) {
    for (const NodeId node : step_.nodes()) {
      for (const Port& input : step_.data_inputs(node)) ++uses_[step_.index(input.node)];
    }
  }

  // Each pattern is found from its last node.
  void visit(NodeId last) {
    if (!rewriter_.is(last, "Add AddV2 Mul") || step_.data_inputs(last).size() != 2 ||
        rewriter_.placed.is_gpu(rewriter_.placed.device(last)))
      return;
    const DType dtype = rewriter_.shaped.typed.type({last, 0}).dtype;
    if (dtype != DType::float32 && dtype != DType::bfloat16) return;
    for (const int side : {0, 1}) {
      if (rewriter_.is(last, "Mul") ? match_gelu(last, side) || match_swish(last, side)
                                    : match_layer_norm(last, side))
        return;
    }
  }

 private:
  // The node behind that input, if it is one of these ops and nothing else needs it.
  NodeId inner(NodeId node, size_t input, std::string_view ops) const {
    if (node == kNoNode || input >= step_.data_inputs(node).size()) return kNoNode;
    const NodeId source = step_.data_inputs(node)[input].node;
    const bool fits = uses_[step_.index(source)] == 1 && rewriter_.is(source, ops) &&
                      !rewriter_.is_preserved(source) && step_.fused_into(source) == kNoNode &&
                      rewriter_.placed.device(source) == rewriter_.placed.device(node);
    return fits ? source : kNoNode;
  }

  // As tf.nn.gelu writes it: half of x, times a function of x and constants.
  bool match_gelu(NodeId last, int side) {
    const NodeId half = inner(last, side, "Mul");
    if (half == kNoNode || step_.data_inputs(half).size() != 2) return false;
    const auto factors = step_.data_inputs(half);
    const NodeId x = factors[step_.is_constant(factors[0].node) ? 1 : 0].node;
    const NodeId matmul = step_.fused_into(x);
    if (matmul == kNoNode || !rewriter_.is(matmul, "MatMul") || !rewriter_.is(x, "BiasAdd") ||
        rewriter_.is_preserved(x))
      return false;
    constexpr size_t kMostNodes = 8;
    std::vector<NodeId> nodes = {last};
    std::multiset<std::string_view> ops;
    int32_t uses_of_x = 0;
    for (size_t i = 0; i < nodes.size(); ++i) {
      ops.insert(rewriter_.graph.op(nodes[i]));
      const auto inputs = step_.data_inputs(nodes[i]);
      for (size_t input = 0; input < inputs.size(); ++input) {
        uses_of_x += inputs[input].node == x ? 1 : 0;
        if (inputs[input].node == x || step_.is_constant(inputs[input].node)) continue;
        nodes.push_back(inner(nodes[i], input, "AddV2 Erf Erfc Mul Neg Pow RealDiv Tanh"));
        if (nodes.back() == kNoNode || nodes.size() > kMostNodes) return false;
      }
    }
    const std::string form = joined({ops.begin(), ops.end()}, " ");
    const bool is_exact = form == "AddV2 Erf Mul Mul RealDiv" || form == "Erfc Mul Mul Mul Neg";
    if (uses_of_x != uses_[step_.index(x)] ||
        (!is_exact && form != "AddV2 AddV2 Mul Mul Mul Mul Pow Tanh"))
      return false;
    step_.patterns[matmul] = {is_exact ? Pattern::Kind::gelu : Pattern::Kind::fast_gelu, nodes,
                              is_exact ? "+GeluExact" : "+GeluApproximate"};
    return true;
  }

  bool match_swish(NodeId last, int side) {
    const NodeId sigmoid = inner(last, side, "Sigmoid");
    if (sigmoid == kNoNode || step_.data_inputs(sigmoid).size() != 1 ||
        step_.data_inputs(sigmoid)[0] != step_.data_inputs(last)[1 - side])
      return false;
    step_.patterns[sigmoid] = {Pattern::Kind::swish, {last}, "+Mul"};
    return true;
  }

  // A batch norm with a channel for each row. It is missed if its ones and zeros have been folded.
  bool match_layer_norm(NodeId last, int side) {
    const NodeId scaled = inner(last, side, "Mul");
    const NodeId norm = inner(inner(scaled, 0, "Reshape"), 0, "FusedBatchNormV3");
    const NodeId ones = inner(norm, 1, "Fill"), zeros = inner(norm, 2, "Fill");
    if (ones == kNoNode || zeros == kNoNode || inner(norm, 0, "Reshape") == kNoNode ||
        !rewriter_.shaped.typed.is_channels_first(norm) ||
        !rewriter_.shaped.typed.attr(norm, "is_training").is_true())
      return false;
    step_.patterns[norm] = {Pattern::Kind::layer_norm, {ones, zeros, scaled, last}, "+Mul+AddV2"};
    return true;
  }

  Rewriter& rewriter_;
  StepGraph& step_;
  std::vector<int32_t> uses_;  // Of any output.
};

}  // namespace

void match_patterns(Rewriter& rewriter) {
  if (!rewriter.sized.keeps_fusions) return;
  Matcher matcher(rewriter);
  for (const NodeId node : rewriter.step.nodes()) matcher.visit(node);
}

}  // namespace graphplace::tf::grappler
