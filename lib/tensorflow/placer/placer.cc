#include "tensorflow/placer/placer.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "tensorflow/catalog/catalog_graph.h"
#include "tensorflow/passes/editing.h"
#include "tensorflow/placer/candidates.h"
#include "tensorflow/placer/grouper.h"

namespace graphplace::tf {
namespace {

using Basis = Decision::Basis;

// The nodes that TensorFlow's placer visits, in its order. A session places the bodies of its calls
// afterwards.
std::vector<NodeId> placing_order(const Model& model) {
  if (!model.lowering) return model.graph.order();
  if (!model.lowering->outer_graph.empty()) return model.lowering->outer_graph;
  std::vector<NodeId> order(model.graph.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

class Placer {
 public:
  explicit Placer(const PlacerInput& input)
      : input_(input),
        model_(input.typed.model()),
        graph_(input.typed.graph()),
        candidates_(input.cluster),
        first_assigned_(graph_.size(), kNoNode) {
    if (model_.lowering) find_readers_of_calls();
    if (!with_catalog(input.typed).keeps_identities_with_inputs()) return;
    is_sink_.resize(graph_.size());
    for (const NodeId node : model_.sinks()) is_sink_[node] = true;
  }

  Placement run() && {
    result_.nodes.resize(graph_.size());
    Grouper grouper(input_.typed, input_.requests, candidates_.cluster_types(), result_.groups);
    const std::vector<NodeId> outer = placing_order(model_);
    const std::vector<NodeId> bodies =
        nodes_where(graph_, [&](NodeId node) { return model_.is_placed_late(node); });
    grouper.join_outer_graph(outer, input_.soft);
    find_failures();
    assign_all(outer);
    if (bodies.empty()) return std::move(result_);

    Grouper::Devices placed;
    for (const NodeId node : outer) {
      if (result_.device(node) == kNoDevice) continue;
      Grouper::Placed& group = placed[root(node)];
      group.device = spec_of(node);
      if (is_resource_source(input_.typed, node)) group.resource = node;
    }
    grouper.join_bodies(bodies, std::move(placed));
    for (const NodeId node : bodies) blame_call_if_unmet(node);
    find_failures();
    for (const NodeId node : outer) {
      if (failed_[root(node)]) result_.nodes[node] = {};
    }
    assign_all(bodies);
    return std::move(result_);
  }

 private:
  NodeId root(NodeId node) const { return result_.groups.root[node]; }
  const DeviceSpec& spec_of(NodeId placed) const {
    return input_.cluster.devices()[result_.device(placed)].spec;
  }

  void find_failures() {
    const auto is_unmet = [&](NodeId root) {
      return first_assigned_[root] == kNoNode &&
             candidates_.of(result_.groups.of(root), input_.is_soft(root)).first == kNoDevice;
    };
    failed_ = report_failures(input_, candidates_.cluster_types(), is_unmet, result_);
  }

  void assign_all(const std::vector<NodeId>& order) {
    for (const NodeId node : order) {
      if (!is_generator(node)) assign(node, Basis::with_input, input_to_stay_with(node));
    }
    for (const NodeId node : order) {
      if (is_generator(node)) assign(node, Basis::with_consumers, consumer_if_all_agree(node));
    }
  }

  // To the outer graph, a call stands for its body.
  NodeId as_seen_from(NodeId node, NodeId neighbour) const {
    return model_.is_placed_late(neighbour) && !model_.is_placed_late(node)
               ? model_.outer_call(neighbour)
               : neighbour;
  }

  // Of the inlined calls without arguments, which the outer graph may take for generators.
  void find_readers_of_calls() {
    for (const Call& call : model_.lowering->calls) {
      if (call.arguments.empty() && model_.outer_call(call.node) == call.node)
        readers_of_call_[call.node];
    }
    for (NodeId node = 0; !readers_of_call_.empty() && node < graph_.size(); ++node) {
      const auto readers = readers_of_call_.find(model_.outer_call(node));
      if (readers == readers_of_call_.end()) continue;
      for (const Use& use : graph_.uses(node)) {
        if (model_.outer_call(use.consumer) != readers->first) readers->second.push_back(use);
      }
    }
  }

  bool is_generator(NodeId node) const {
    const bool takes_nothing = graph_.data_inputs(node).empty() ||
                               (!readers_of_call_.empty() && readers_of_call_.contains(node));
    return takes_nothing && input_.typed.output_count(node) == 1 &&
           !input_.typed.type({node, 0}).is_ref && !model_.is_captured_variable(node);
  }

  NodeId input_to_stay_with(NodeId node) const {
    const std::string_view op = graph_.op(node);
    const bool stays =
        op == "Shape" || op == "Size" || op == "Rank" ||
        (!is_sink_.empty() && (op == "Identity" || op == "RefIdentity") && only_passes_on(node));
    const auto inputs = graph_.data_inputs(node);
    return stays && !inputs.empty() ? as_seen_from(node, inputs[0].node) : kNoNode;
  }

  // No request, one edge in and one out, and the same request at their other ends. TensorFlow
  // gives a sink an edge to a node without a request, and compares requests as they are spelled.
  // In a body that is placed late, every node has its call's device for a request.
  bool only_passes_on(NodeId node) const {
    const auto request = [&](NodeId each) { return input_.requests.nodes[each].device; };
    const auto uses = graph_.uses(node);
    if (!request(node).empty() || graph_.inputs(node).size() != 1 ||
        uses.size() + (is_sink_[node] ? 1 : 0) != 1 || model_.is_placed_late(node))
      return false;
    const NodeId before = as_seen_from(node, graph_.inputs(node)[0].node);
    if (uses.empty()) return request(before).empty();
    const NodeId after = as_seen_from(node, uses[0].consumer);
    return request(before) == request(after) &&
           (request(before).empty() || input_.requests.are_respelled ||
            graph_.device_id(before) == graph_.device_id(after));
  }

  NodeId consumer_if_all_agree(NodeId node) const {
    const std::span<const Use> uses =
        graph_.data_inputs(node).empty() ? graph_.uses(node) : readers_of_call_.at(node);
    if (uses.empty()) return kNoNode;
    const NodeId first = as_seen_from(node, uses[0].consumer);
    const auto differs = [&](const Use& use) {
      return result_.device(as_seen_from(node, use.consumer)) != result_.device(first);
    };
    return std::ranges::any_of(uses, differs) ? kNoNode : first;
  }

  // The node's group, with the fields that its request lacks taken from where its call was placed.
  Group filled_from_call(NodeId node) const {
    Group group = result_.groups.of(node);
    const NodeId call = model_.outer_call(node);
    if (result_.device(call) != kNoDevice) group.fill(spec_of(call), call);
    return group;
  }

  // A body may name a job that lacks its call's task.
  void blame_call_if_unmet(NodeId node) {
    if (root(node) != node) return;
    const Group filled = filled_from_call(node);
    if (candidates_.of(result_.groups.of(node), true).first != kNoDevice &&
        candidates_.of(filled, true).first == kNoDevice) {
      result_.groups.groups[node] = filled;
    }
  }

  // Beside `neighbour` if the group allows that, for the reason `basis`.
  void assign(NodeId node, Basis basis, NodeId neighbour) {
    if (failed_[root(node)]) return;
    NodeId& first = first_assigned_[root(node)];
    Decision& decision = result_.nodes[node];
    if (first != kNoNode) {
      decision = {result_.device(first), Basis::with_group, result_.nodes[first].softened, first};
      return;
    }
    first = node;
    const Group& group = result_.groups.of(node);
    if (!model_.is_placed_late(node)) {
      decision = decide(group, input_.soft, basis, neighbour);
      return;
    }
    decision = decide(filled_from_call(root(node)), true, basis, neighbour);
    const NodeId call = model_.outer_call(root(node));
    if (decision.device == result_.device(call) && !decision.softened)
      decision = {decision.device, Basis::with_call, false, call};
    decision.softened = !spec_of(node).satisfies(group.request);
  }

  Decision decide(const Group& group, bool soft, Basis basis, NodeId neighbour) {
    const Candidates& candidates = candidates_.of(group, soft);
    if (neighbour != kNoNode && candidates_.allows(group, soft, result_.device(neighbour)))
      return {result_.device(neighbour), basis, candidates.softened, neighbour};
    return {candidates.first, Basis::first_candidate, candidates.softened};
  }

  const PlacerInput& input_;
  const Model& model_;
  const Graph& graph_;
  CandidateFinder candidates_;
  std::vector<bool> is_sink_;           // Empty if the release has no rule for Identity.
  std::vector<NodeId> first_assigned_;  // Indexed by root.
  std::unordered_map<NodeId, std::vector<Use>> readers_of_call_;
  std::vector<bool> failed_;  // Indexed by root.
  Placement result_;
};

}  // namespace

Placement place(const PlacerInput& input) { return Placer(input).run(); }

}  // namespace graphplace::tf
