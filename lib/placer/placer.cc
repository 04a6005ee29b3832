#include "placer/placer.h"

#include <algorithm>

#include "placer/candidates.h"
#include "placer/failures.h"

namespace graphplace {
namespace {

using Basis = Decision::Basis;

class Placer {
 public:
  explicit Placer(const PlacerInput& input)
      : input_(input),
        graph_(input.typed.graph()),
        candidates_(input.cluster, input.soft),
        order_(placing_order(input.typed.model())),
        first_assigned_(graph_.size(), kNoNode) {
    if (!input.typed.keeps_identities_with_inputs()) return;
    is_sink_.resize(graph_.size());
    for (const NodeId node : input.typed.model().sinks()) is_sink_[node] = true;
  }

  Placement run() && {
    result_.groups =
        form_groups(input_.typed, input_.requests, candidates_.cluster_types(), input_.soft);
    result_.nodes.resize(graph_.size());
    find_failures();
    for (const NodeId node : order_) {
      if (!is_generator(node)) assign(node, Basis::with_input, input_to_stay_with(node));
    }
    for (const NodeId node : order_) {
      if (is_generator(node)) assign(node, Basis::with_consumers, consumer_if_all_agree(node));
    }
    return std::move(result_);
  }

 private:
  void find_failures() {
    const Groups& groups = result_.groups;
    Failures failures(input_, groups);
    for (const NodeId node : graph_.order()) {
      if (input_.requests.nodes[node].is_malformed) failures.add_reported_fault(node);
      if (!runs_somewhere(input_.typed.kernels(node), candidates_.cluster_types())) {
        input_.typed.lacks_deciding_attr(node) ? failures.add_reported_fault(node)
                                               : failures.add_missing_kernel(node);
      }
    }
    for (const Join& join : groups.joins) {
      const bool ignored = input_.soft && join.kind == Join::Kind::colocation;
      if (join.failed() && !ignored) failures.add_failed_join(join);
    }
    for (const NodeId node : graph_.order()) {
      if (groups.root[node] == node && candidates_.of(groups.of(node)).first == kNoDevice) {
        failures.add_unmet_request(node);
      }
    }
    failed_.resize(graph_.size());
    for (NodeId node = 0; node < graph_.size(); ++node) failed_[node] = failures.affects(node);
    result_.diagnostics.errors = std::move(failures).errors();
  }

  bool is_generator(NodeId node) const {
    return graph_.data_inputs(node).empty() && input_.typed.output_count(node) == 1 &&
           !input_.typed.type({node, 0}).is_ref;
  }

  NodeId input_to_stay_with(NodeId node) const {
    const std::string_view op = graph_.op(node);
    const bool stays =
        op == "Shape" || op == "Size" || op == "Rank" ||
        (!is_sink_.empty() && (op == "Identity" || op == "RefIdentity") && only_passes_on(node));
    const auto inputs = graph_.data_inputs(node);
    return stays && !inputs.empty() ? inputs[0].node : kNoNode;
  }

  // No request, one edge in and one out, and the same request at their other ends. TensorFlow
  // gives a sink an edge to a node without a request, and compares requests as they are spelled.
  bool only_passes_on(NodeId node) const {
    const auto request = [&](NodeId each) { return input_.requests.nodes[each].device; };
    const auto uses = graph_.uses(node);
    if (!request(node).empty() || graph_.inputs(node).size() != 1 ||
        uses.size() + (is_sink_[node] ? 1 : 0) != 1)
      return false;
    const NodeId before = graph_.inputs(node)[0].node;
    if (uses.empty()) return request(before).empty();
    const NodeId after = uses[0].consumer;
    return request(before) == request(after) &&
           (request(before).empty() || input_.requests.are_respelled ||
            graph_.device_id(before) == graph_.device_id(after));
  }

  NodeId consumer_if_all_agree(NodeId node) const {
    const auto uses = graph_.uses(node);
    const auto differs = [&](const Use& use) {
      return result_.device(use.consumer) != result_.device(uses[0].consumer);
    };
    return uses.empty() || std::any_of(uses.begin(), uses.end(), differs) ? kNoNode
                                                                          : uses[0].consumer;
  }

  // Beside `neighbour` if the group allows that, for the reason `basis`.
  void assign(NodeId node, Basis basis, NodeId neighbour) {
    if (failed_[node]) return;
    const Group& group = result_.groups.of(node);
    NodeId& first = first_assigned_[result_.groups.root[node]];
    Decision& decision = result_.nodes[node];
    if (first != kNoNode) {
      decision = {result_.device(first), Basis::with_group, result_.nodes[first].softened, first};
      return;
    }
    first = node;
    const Candidates& candidates = candidates_.of(group);
    if (neighbour != kNoNode && candidates_.allows(group, result_.device(neighbour))) {
      decision = {result_.device(neighbour), basis, candidates.softened, neighbour};
    } else {
      decision = {candidates.first, Basis::first_candidate, candidates.softened};
    }
  }

  const PlacerInput& input_;
  const Graph& graph_;
  CandidateFinder candidates_;
  std::vector<NodeId> order_;
  std::vector<bool> is_sink_;           // Empty if the release has no rule for Identity.
  std::vector<NodeId> first_assigned_;  // Indexed by root.
  std::vector<bool> failed_;
  Placement result_;
};

}  // namespace

Placement place(const PlacerInput& input) { return Placer(input).run(); }

}  // namespace graphplace
