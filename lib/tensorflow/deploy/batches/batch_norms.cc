#include <algorithm>
#include <set>

#include "base/text.h"
#include "tensorflow/deploy/batches/tracing.h"
#include "tensorflow/passes/editing.h"

namespace graphplace::tf::deploy {
namespace {

constexpr std::string_view kReshaping = "Cast ExpandDims Identity Reshape Squeeze StopGradient";

// TensorFlow numbers a scope that it has used before: "moments_1".
bool is_scope_named(std::string_view scope, std::string_view word) {
  return is_numbered(last_part(scope), word);
}

class BatchNormFinder {
 public:
  explicit BatchNormFinder(const Roles& roles)
      : roles_(roles), graph_(roles.graph), feeds_gradients_(graph_.size()) {
    const auto& trainable = roles.typed.model().collection("trainable_variables");
    trainable_.insert(trainable.begin(), trainable.end());
    // An update that the loss merely waits for does not count.
    for (auto node = graph_.order().rbegin(); node != graph_.order().rend(); ++node) {
      if (!roles.is_gradient[*node] && !feeds_gradients_[*node]) continue;
      for (const Port& input : graph_.data_inputs(*node)) feeds_gradients_[input.node] = true;
    }
  }

  // They normalise the tensor that they were taken of, through tf.nn.batch_normalization and in no
  // other way, and that has a learned scale or offset. Where in doubt, the whole batch's are right.
  bool is_batch_norm(NodeId mean) const {
    const std::string_view scope = outer_scope(graph_.name(mean));
    const NodeId data = source_of(graph_.data_inputs(mean)[0]);
    bool normalises = false, learns = false, has_other_use = false;
    std::set<NodeId> seen = {mean};
    follow_uses(graph_, mean, [&](const Use& use) {
      const NodeId reader = use.consumer;
      if (has_other_use || use.slot == kControl || roles_.is_gradient[reader] ||
          !seen.insert(reader).second)
        return false;
      const std::string_view own_scope = outer_scope(graph_.name(reader));
      const bool passes_on = own_scope == scope || is_one_of(graph_.op(reader), kReshaping);
      if (!is_scope_named(own_scope, "batchnorm")) {
        has_other_use = !passes_on && feeds_gradients_[reader];
        return passes_on;
      }
      bool gives_rows = false;
      for (const Port& input : graph_.data_inputs(reader)) {
        gives_rows |= source_of(input) == data;
        learns |= is_learned(source_of(input));
      }
      normalises |= gives_rows;
      // The statistics end where the normalised rows begin.
      return passes_on || (!gives_rows && !graph_.name(reader).ends_with("/add_1"));
    });
    return normalises && learns && !has_other_use;
  }

 private:
  bool is_learned(NodeId node) const {
    const auto updates = [&](const Use& use) {
      return roles_.optimizes[use.consumer] && roles_.has_effect(use.consumer);
    };

    return trainable_.contains(node) ||
           (graph_.is_variable(node) && std::ranges::any_of(graph_.uses(node), updates));
  }

  NodeId source_of(Port tensor) const {
    NodeId node = tensor.node;
    while (!graph_.data_inputs(node).empty() &&
           (is_one_of(graph_.op(node), kReshaping) ||
            is_one_of(graph_.op(node), "Enter ReadVariableOp RefEnter RefSwitch Switch")))
      node = graph_.data_inputs(node)[0].node;
    return node;
  }

  const Roles& roles_;
  const Graph& graph_;
  std::vector<bool> feeds_gradients_;
  std::set<NodeId> trainable_;
};

// A gradient is named "gradients/" or the like, and then as its forward node is.
bool lies_in(const std::set<std::string_view>& scopes, std::string_view name, bool is_gradient) {
  for (size_t end = 0; (end = name.find('/', end + 1)) != std::string_view::npos;) {
    std::string_view scope = name.substr(0, end);
    if (!is_scope_named(scope, "moments")) continue;
    while (is_gradient && !scopes.contains(scope) && scope.find('/') != std::string_view::npos)
      scope.remove_prefix(scope.find('/') + 1);
    if (scopes.contains(scope)) return true;
  }
  return false;
}

}  // namespace

std::vector<bool> find_batch_norm_moments(const Roles& roles) {
  const Graph& graph = roles.graph;
  const BatchNormFinder finder(roles);
  std::set<std::string_view> scopes;
  for (NodeId node = 0; node < graph.size(); ++node) {
    const std::string_view name = graph.name(node);
    if (graph.op(node) == "Mean" && name.ends_with("/mean") && roles.trains[node] &&
        !graph.data_inputs(node).empty() && is_scope_named(outer_scope(name), "moments") &&
        finder.is_batch_norm(node)) {
      scopes.insert(outer_scope(name));
    }
  }
  std::vector<bool> marks(graph.size());
  for (NodeId node = 0; !scopes.empty() && node < graph.size(); ++node)
    marks[node] = roles.trains[node] && lies_in(scopes, graph.name(node), roles.is_gradient[node]);
  return marks;
}

}  // namespace graphplace::tf::deploy
