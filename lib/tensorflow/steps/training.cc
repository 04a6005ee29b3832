#include "tensorflow/steps/training.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "tensorflow/ops/ops.h"

namespace graphplace::tf {
namespace {

bool adds_to_variable(std::string_view op) {
  return is_one_of(op,
                   "AssignAdd AssignSub AssignAddVariableOp AssignSubVariableOp ScatterAdd "
                   "ScatterSub ResourceScatterAdd ResourceScatterSub ScatterNdAdd ScatterNdSub "
                   "ResourceScatterNdAdd ResourceScatterNdSub NegTrain");
}

bool overwrites_variable(std::string_view op) {
  return is_one_of(op, "Assign AssignVariableOp ScatterUpdate ResourceScatterUpdate");
}

// A transposed convolution is Conv2DBackpropInput, and no gradient.
bool is_gradient_op(std::string_view op) {
  return op.ends_with("Grad") || (mentions(op, "Backprop") && !mentions(op, "Input"));
}

bool takes_weights(std::string_view op) {
  return mentions(op, "MatMul") || mentions(op, "Conv") ||
         is_one_of(op, "Einsum Gather GatherV2 ResourceGather");
}

// Whether each op of the graph is of a kind, by its id.
std::vector<bool> ops_where(const Graph& graph, bool (*is_of_kind)(std::string_view)) {
  std::vector<bool> marks;
  for (const std::string_view op : graph.ops().names()) marks.push_back(is_of_kind(op));
  return marks;
}

std::vector<NodeId> gradient_nodes(const Graph& graph) {
  const std::vector<bool> by_op = ops_where(graph, is_gradient_op);
  std::vector<NodeId> nodes;
  for (NodeId node = 0; node < graph.size(); ++node) {
    const std::string_view name = graph.name(node);
    const bool is_named = mentions(name, "_grad/") || mentions(name, "gradient_tape/");
    // Lowering names a Switch after its data, and it also takes a predicate.
    if (by_op[graph.op_id(node)] || (is_named && graph.op(node) != "Switch")) nodes.push_back(node);
  }
  return nodes;
}

std::vector<bool> data_upstream(const Graph& graph, std::vector<NodeId> pending) {
  std::vector<bool> reached(graph.size());
  while (!pending.empty()) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (reached[node]) continue;
    reached[node] = true;
    for (const Port& input : graph.data_inputs(node)) pending.push_back(input.node);
  }
  return reached;
}

class UpdateFinder {
 public:
  explicit UpdateFinder(const Model& model) : model_(model), graph_(model.graph), handles_(graph_) {
    const std::vector<bool> is_layer = ops_where(graph_, takes_weights);
    std::vector<NodeId> layers;
    const std::vector<bool> optimizes = ops_where(graph_, is_optimizer_op);
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (handles_.written_by(node) != kNoNode ||
          (optimizes[graph_.op_id(node)] && !graph_.data_inputs(node).empty()))
        writes_.push_back(node);
      if (!is_layer[graph_.op_id(node)]) continue;
      for (const Port& input : graph_.data_inputs(node)) {
        if (const NodeId weight = value_behind(input); weight != kNoNode) {
          weights_.insert(weight);
          layers.push_back(node);
        }
      }
    }
    if (writes_.empty()) return;
    gradients_ = gradient_nodes(graph_);
    from_gradient_ = graph_.downstream(gradients_);
    from_layer_ = graph_.downstream(layers);
    if (gradients_.empty()) gradients_ = std::move(layers);
  }

  std::vector<NodeId> updates() const {
    const std::vector<NodeId>& listed = model_.collection("trainable_variables");
    const std::set<NodeId> trainable(listed.begin(), listed.end());
    std::vector<NodeId> found;
    for (const NodeId write : writes_) {
      const NodeId variable = handles_.written_by(write);
      const std::string_view op = graph_.op(write);
      // Gradients that were derived by hand have no names to go by.
      const bool descends =
          weights_.contains(variable) && from_layer_[value_of(write)] && adds_to(write, variable);
      if (is_optimizer_op(op) || from_gradient_[value_of(write)] || descends ||
          (adds_to_variable(op) && trainable.contains(variable)))
        found.push_back(write);
    }
    return found;
  }

  OptimizerState state() const {
    if (writes_.empty()) return {};
    const std::vector<bool> feeds_gradient = data_upstream(graph_, gradients_);
    std::map<NodeId, std::vector<NodeId>> reads;
    std::set<NodeId> of_model;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      const NodeId variable = handles_.read_by(node);
      if (variable == kNoNode) continue;
      reads[variable].push_back(node);
      if (feeds_gradient[node]) of_model.insert(variable);
    }
    const std::vector<NodeId> learning = updates();
    if (learning.empty()) return {};
    const std::vector<bool> after_update = graph_.downstream(learning);
    std::set<NodeId> trained;
    std::map<NodeId, NodeId> changed;  // By a write that follows from the gradients.
    for (const NodeId write : writes_) {
      const NodeId variable = handles_.written_by(write);
      if (variable == kNoNode) continue;
      const DType dtype = graph_.attr(variable, "dtype").type().dtype;
      if (is_integer(dtype) || dtype == DType::boolean) continue;
      if (!after_update[write] && !from_layer_[write]) continue;
      if (!of_model.contains(variable)) changed.emplace(variable, write);
      if (std::ranges::binary_search(learning, write)) trained.insert(variable);
    }
    OptimizerState state;
    for (const auto& [variable, write] : changed) {
      NodeId owner = nearest_written(variable, reads, trained, of_model);
      if (owner == kNoNode && after_update[write]) owner = averaged_by(write, trained, of_model);
      if (owner != kNoNode) state.owners[variable] = owner;
    }
    // A weight that no gradient reads, such as a last bias, may have been taken for a slot too.
    std::erase_if(state.owners, [&](const auto& entry) {
      const auto back = state.owners.find(entry.second);
      return back != state.owners.end() && back->second == entry.first && entry.first < back->first;
    });
    for (const NodeId variable : trained) {
      if (!state.owners.contains(variable)) state.trained.push_back(variable);
    }
    return state;
  }

 private:
  NodeId value_of(NodeId write) const { return graph_.data_inputs(write).back().node; }

  // The variable that the tensor is the value of, in whatever type or layout.
  NodeId value_behind(Port tensor) const {
    constexpr int kMostSteps = 32;
    for (int steps = 0; steps < kMostSteps; ++steps) {
      const NodeId variable = handles_.of(tensor), read = handles_.read_by(tensor.node);
      if (variable != kNoNode || read != kNoNode) return std::max(variable, read);
      const auto inputs = graph_.data_inputs(tensor.node);
      if (inputs.empty() ||
          !is_one_of(graph_.op(tensor.node), "Cast Enter Identity Reshape Switch Transpose"))
        break;
      tensor = inputs[0];
    }
    return kNoNode;
  }

  // As in v -= step, or v = v - step.
  bool adds_to(NodeId write, NodeId variable) const {
    if (adds_to_variable(graph_.op(write))) return true;
    const NodeId sum = graph_.behind_identities({value_of(write), 0}).node;
    const auto terms = graph_.data_inputs(sum);
    return is_one_of(graph_.op(sum), "Add AddV2 Sub") &&
           std::ranges::any_of(terms,
                               [&](const Port& term) { return value_behind(term) == variable; });
  }

  // The trained variable that this one's value first reaches, perhaps by way of other slots.
  NodeId nearest_written(NodeId slot, const std::map<NodeId, std::vector<NodeId>>& reads,
                         const std::set<NodeId>& trained, const std::set<NodeId>& of_model) const {
    // An update is a few dozen nodes, but a global norm leads on to every other.
    constexpr size_t kMostVisits = 512;
    std::vector<NodeId> queue;
    std::set<NodeId> seen;
    const auto visit = [&](NodeId node) {
      if (seen.size() < kMostVisits && seen.insert(node).second) queue.push_back(node);
    };
    const auto visit_reads = [&](NodeId variable) {
      if (const auto found = reads.find(variable); found != reads.end())
        std::ranges::for_each(found->second, visit);
    };
    visit_reads(slot);
    NodeId other = kNoNode;
    for (size_t next = 0; next < queue.size();) {
      const NodeId node = queue[next++], target = handles_.written_by(node);
      if (target != slot && trained.contains(target) && may_serve(slot, target)) {
        if (of_model.contains(target)) return target;
        other = target;
        visit_reads(target);
      }
      if (target != kNoNode) continue;
      for (const Use& use : graph_.uses(node)) {
        if (use.slot != kControl && seen.size() < kMostVisits) visit(use.consumer);
      }
    }
    return other;
  }

  // A scalar, such as a running product of decay rates, serves all variables alike.
  bool may_serve(NodeId slot, NodeId owner) const {
    const Shape scalar = Shape::scalar();
    return graph_.attr(slot, "shape").shape() != scalar ||
           graph_.attr(owner, "shape").shape() == scalar;
  }

  // The trained variable of which the write keeps a moving average.
  NodeId averaged_by(NodeId write, const std::set<NodeId>& trained,
                     const std::set<NodeId>& of_model) const {
    constexpr size_t kMostVisits = 32;
    const NodeId average = handles_.written_by(write);
    std::vector<NodeId> queue = {value_of(write)};
    for (size_t next = 0; next < std::min(queue.size(), kMostVisits); ++next) {
      const NodeId node = queue[next], read = handles_.read_by(node);
      if (trained.contains(read) && of_model.contains(read) && may_serve(average, read))
        return read;
      if (read != kNoNode || !is_elementwise_op(graph_.op(node))) continue;
      for (const Port& input : graph_.data_inputs(node)) queue.push_back(input.node);
    }
    return kNoNode;
  }

  const Model& model_;
  const Graph& graph_;
  VariableHandles handles_;
  std::vector<NodeId> writes_;
  std::vector<NodeId> gradients_;  // Or else the layers, if no node is known for one.
  std::set<NodeId> weights_;       // The variables that a matmul, a convolution or a lookup takes.
  std::vector<bool> from_gradient_, from_layer_;
};

}  // namespace

VariableHandles::VariableHandles(const Graph& graph)
    : graph_(graph), of_node_(graph.size(), kNoNode) {
  for (const NodeId node : graph.order()) {
    if (graph.is_variable(node)) of_node_[node] = node;
    const auto inputs = graph.data_inputs(node);
    for (int32_t i = 0; i < std::ssize(inputs); ++i) {
      const NodeId variable = of(inputs[i]);
      if (variable == kNoNode) continue;
      const std::string_view op = graph.op(node);
      const bool is_resource = graph.op(variable) == "VarHandleOp";
      if (is_resource && op == "IdentityN") of_lists_[{node, i}] = variable;
      const bool hands_on =
          is_resource ? is_one_of(op, "Enter Exit Identity Merge NextIteration Switch _SwitchN")
                      : op.starts_with("Ref");
      if (hands_on && (i == 0 || graph.is_merge(node))) of_node_[node] = variable;
    }
  }
}

NodeId VariableHandles::of(Port tensor) const {
  if (of_node_[tensor.node] != kNoNode || of_lists_.empty()) return of_node_[tensor.node];
  const auto found = of_lists_.find(tensor);
  return found == of_lists_.end() ? kNoNode : found->second;
}

NodeId VariableHandles::of_first_input(NodeId node) const {
  const auto inputs = graph_.data_inputs(node);
  return inputs.empty() || of_node_[node] != kNoNode ? kNoNode : of(inputs[0]);
}

NodeId VariableHandles::read_by(NodeId node) const {
  const NodeId variable = of_first_input(node);
  const bool reads =
      variable != kNoNode && is_one_of(graph_.op(node),
                                       "Gather GatherV2 Identity ReadVariableOp ResourceGather "
                                       "ResourceGatherNd");
  return reads ? variable : kNoNode;
}

NodeId VariableHandles::written_by(NodeId node) const {
  const NodeId variable = of_first_input(node);
  if (variable == kNoNode) return kNoNode;
  const std::string_view op = graph_.op(node);
  return adds_to_variable(op) || overwrites_variable(op) || is_optimizer_op(op) ? variable
                                                                                : kNoNode;
}

bool is_elementwise_op(std::string_view op) {
  return is_one_of(op,
                   "Abs Add AddN AddV2 Cast ClipByValue Div DivNoNan Exp Greater GreaterEqual "
                   "Identity Less LessEqual Log Maximum Minimum Mul MulNoNan Neg Pow RealDiv "
                   "Reciprocal Rsqrt SelectV2 Sign Sqrt Square StopGradient Sub ZerosLike");
}

std::string_view gradient_scope(std::string_view name) {
  constexpr std::string_view kNumbered = "gradients_";
  for (size_t start = name.find("gradient"); start != name.npos;
       start = name.find("gradient", start + 1)) {
    const size_t end = name.find('/', start);
    if (end == name.npos) break;
    const std::string_view scope = name.substr(start, end - start);
    if ((start == 0 || name[start - 1] == '/') &&
        (scope == "gradients" || scope == "gradient_tape" ||
         (scope.starts_with(kNumbered) && parse_count(scope.substr(kNumbered.size())))))
      return name.substr(0, end);
  }
  return {};
}

std::vector<bool> after_gradients(const Graph& graph) {
  return graph.downstream(gradient_nodes(graph));
}

std::vector<NodeId> find_updates(const Model& model) { return UpdateFinder(model).updates(); }

OptimizerState find_optimizer_state(const Model& model) { return UpdateFinder(model).state(); }

}  // namespace graphplace::tf
