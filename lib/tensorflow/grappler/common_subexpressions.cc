// Nodes that compute the same from the same inputs, on one device, run once.

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "tensorflow/grappler/rewriter.h"

namespace graphplace::tf::grappler {

namespace {

using AttrList = std::vector<std::pair<std::string_view, std::string_view>>;

// Files write them in any order.
AttrList sorted_attrs(const Graph& graph, NodeId node) {
  AttrList attrs;
  graph.attr_codec().for_each(
      graph.attrs(node),
      [&](std::string_view name, std::string_view value) { attrs.emplace_back(name, value); });
  std::ranges::sort(attrs);
  return attrs;
}

// Weights are not read, unless they begin and end alike.
size_t hash_of_attrs(const Graph& graph, NodeId node) {
  constexpr size_t kEnd = 128;
  size_t sum = 0;
  graph.attr_codec().for_each(graph.attrs(node), [&](std::string_view, std::string_view value) {
    const std::hash<std::string_view> hash;
    sum += hash(value.substr(0, kEnd)) +
           (value.size() > kEnd ? hash(value.substr(value.size() - kEnd)) : 0);
  });
  return sum;
}

class Merger {
 public:
  explicit Merger(Rewriter& rewriter)
      : rewriter_(rewriter), graph_(rewriter.graph), step_(rewriter.step) {}

  void visit(NodeId node) {
    constexpr size_t kMostCandidates = 8;
    if (step_.form(node) == Form::no_op || !rewriter_.is_pure(node)) return;
    const bool is_constant = graph_.role(node) == Role::constant;
    if (is_constant && rewriter_.shaped.typed.model().has_weights_elsewhere) return;
    const std::vector<Port> inputs = inputs_of(node);
    size_t hash =
        static_cast<size_t>(graph_.op_id(node)) + (is_constant ? hash_of_attrs(graph_, node) : 0);
    for (const Port& input : inputs)
      hash =
          hash * 1'000'003 + static_cast<size_t>(input.node) * 31 + static_cast<size_t>(input.slot);
    if (step_.form(node) == Form::constant)
      hash += hash_of_attrs(graph_, node) +
              static_cast<size_t>(rewriter_.shaped.output_shape(node).elements().value_or(0));
    std::vector<NodeId>& candidates =
        candidates_[hash * 31 + static_cast<size_t>(rewriter_.placed.device(node))];
    for (const NodeId other : candidates) {
      if (!are_alike(node, other) || inputs != inputs_of(other)) continue;
      return rewriter_.merge(node, other);
    }
    if (candidates.size() < kMostCandidates) candidates.push_back(node);
  }

 private:
  // In one order, where their order says nothing.
  std::vector<Port> inputs_of(NodeId node) const {
    std::vector<Port> inputs(step_.inputs(node).begin(), step_.inputs(node).end());
    if (rewriter_.is(node, "Add AddN AddV2 Maximum Minimum Mul SquaredDifference"))
      std::sort(inputs.begin(), inputs.begin() + std::ssize(step_.data_inputs(node)));
    return inputs;
  }

  // A fill is told by its shape and its one value. Of other folded constants, only small ones.
  bool have_one_value(NodeId a, NodeId b) const {
    const ShapedGraph& shaped = rewriter_.shaped;
    if (shaped.typed.output_count(a) != 1 || shaped.shape({a, 0}) != shaped.shape({b, 0}))
      return false;
    if (shaped.facts({a, 0}).values)
      return shaped.facts({a, 0}).values == shaped.facts({b, 0}).values;
    if (graph_.op(a) != "Fill") return is_one_of(graph_.op(a), "OnesLike ZerosLike");
    const Attr value = graph_.attr(graph_.data_inputs(a)[1].node, "value");
    return value &&
           value.encoded() == graph_.attr(graph_.data_inputs(b)[1].node, "value").encoded();
  }

  bool are_alike(NodeId a, NodeId b) const {
    return graph_.op_id(a) == graph_.op_id(b) && step_.form(a) == step_.form(b) &&
           rewriter_.placed.device(a) == rewriter_.placed.device(b) &&
           (graph_.attrs(a) == graph_.attrs(b) ||
            sorted_attrs(graph_, a) == sorted_attrs(graph_, b)) &&
           (step_.form(a) != Form::constant || have_one_value(a, b));
  }

  Rewriter& rewriter_;
  const Graph& graph_;
  StepGraph& step_;
  std::unordered_map<size_t, std::vector<NodeId>> candidates_;
};

}  // namespace

void merge_common_subexpressions(Rewriter& rewriter) {
  Merger merger(rewriter);
  rewriter.sweep([&](NodeId node) { merger.visit(node); });
}

}  // namespace graphplace::tf::grappler
