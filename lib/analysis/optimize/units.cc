#include "analysis/optimize/units.h"

#include <tuple>

#include "base/disjoint_sets.h"

namespace graphplace::optimize {
namespace {

class Coarsener {
 public:
  Coarsener(const Problem& problem, const PlacementConstraints& constraints, const StepWork& work,
            int64_t large_input)
      : problem_(problem),
        constraints_(constraints),
        work_(work),
        graph_(problem.shaped.graph()),
        large_input_(large_input),
        size_(problem.typed.graph().size()),
        sets_(size_),
        choices_(size_),
        is_heavy_(size_) {
    const std::vector<NodeId>& roots = constraints.placement().groups.root;
    for (NodeId node = 0; node < size_; ++node) {
      if (roots[node] == node) choices_[node] = constraints.choices_of(node, units_.choices);
      sets_.join(node, roots[node]);
    }
    for (NodeId node = 0; node < graph_.size(); ++node) {
      placed_.push_back(problem.placed_node(node));
      if (work.of(node).is_kernel || graph_.is_variable(node) || is_large_input(node))
        is_heavy_[root(node)] = true;
    }
  }

  Units run(const std::vector<Variable>& variables) && {
    tie_followers();
    const std::vector<NodeId>& order = graph_.order();
    for (const NodeId node : order) {
      // A list that is sent is copied whole.
      for (const Port& input : graph_.data_inputs(node)) {
        if (problem_.shaped.typed.type(input).dtype == DType::variant)
          tie(root(node), root(input.node));
      }
    }
    for (const NodeId node : order) {
      if (hands_on_its_input(node)) attach_to_input(node, true);
    }
    const std::vector<NodeId> backwards(order.rbegin(), order.rend());
    for (const bool only_in_step : {true, false}) {
      for (const NodeId node : backwards) attach_to_reader(node, only_in_step);
    }
    for (const NodeId node : order) attach_to_input(node, false);
    number_units(variables);
    return std::move(units_);
  }

 private:
  NodeId root(NodeId shaped_node) { return sets_.find(placed_[shaped_node]); }

  // It may have to stay on the host.
  bool is_large_input(NodeId node) const {
    return work_.is_input(node) && problem_.shaped.typed.output_count(node) > 0 &&
           work_.bytes({node, 0}) > large_input_;
  }

  void tie(NodeId a, NodeId b) {
    a = sets_.find(a);
    b = sets_.find(b);
    const Choices::Id both = units_.choices.common(choices_[a], choices_[b]);
    if (a == b || units_.choices[both].empty()) return;
    sets_.join(a, b);
    choices_[b] = both;
    is_heavy_[b] = is_heavy_[a] || is_heavy_[b];
  }

  // Nodes that take their request from another, though the placer does not bind them.
  void tie_followers() {
    const Model& model = problem_.typed.model();
    for (NodeId node = 0; node < size_; ++node) {
      if (constraints_.is_steerable(node) || constraints_.is_led(node)) continue;
      const Request& request = constraints_.requests().nodes[node];
      if (request.leader != kNoNode && (request.is_bound || model.is_helper(node))) {
        tie(node, request.leader);
      } else if (model.is_stand_in(node) && !request.colocated_with.empty()) {
        const NodeId target = model.graph.find(request.colocated_with[0]);
        if (target != kNoNode) tie(node, target);
      }
    }
    for (const Scope& scope : problem_.plan.scopes) {
      const auto* same = std::get_if<DeviceOf>(&scope.action);
      if (same == nullptr) continue;
      const std::vector<bool> selected = select(scope.match, model);
      for (NodeId node = 0; node < size_; ++node) {
        if (selected[node] && constraints_.is_steerable(node))
          tie(node, model.graph.find(same->node));
      }
    }
  }

  // Unless that would narrow where the heavy one may go.
  bool attach(NodeId light, NodeId heavy) {
    const NodeId a = root(light), b = root(heavy);
    if (is_heavy_[a] || !is_heavy_[b] ||
        units_.choices.common(choices_[a], choices_[b]) != choices_[b]) {
      return false;
    }
    sets_.join(a, b);
    return true;
  }

  // What enters a loop belongs with its reader, so that it is sent once and not on every iteration.
  bool hands_on_its_input(NodeId node) const {
    const Flow flow = problem_.shaped.shapes.loops.flow(node);
    return work_.step().runs[node] && flow != Flow::enter && flow != Flow::invariant;
  }

  void attach_to_input(NodeId node, bool only_to_largest) {
    if (is_heavy_[root(node)]) return;
    const auto data = graph_.data_inputs(node);
    const auto is_smaller = [&](Port a, Port b) { return work_.bytes(a) < work_.bytes(b); };
    if (!data.empty() && attach(node, std::ranges::max_element(data, is_smaller)->node)) return;
    for (const Port& input : graph_.inputs(node)) {
      if (only_to_largest || attach(node, input.node)) return;
    }
  }

  void attach_to_reader(NodeId node, bool only_in_step) {
    if (is_heavy_[root(node)]) return;
    for (const Use& use : graph_.uses(node)) {
      if (use.slot != kControl && (!only_in_step || work_.step().runs[use.consumer]) &&
          attach(node, use.consumer)) {
        return;
      }
    }
  }

  void number_units(const std::vector<Variable>& variables) {
    std::vector<UnitId> ids(size_, -1);
    units_.of_placed.resize(size_);
    for (const NodeId node : problem_.typed.graph().order()) {
      const NodeId first = sets_.find(node);
      if (ids[first] < 0) {
        ids[first] = units_.size();
        units_.all.push_back({.choices = choices_[first], .matters = is_heavy_[first]});
      }
      units_.of_placed[node] = ids[first];
    }
    std::vector<std::tuple<int64_t, double>> ranks(units_.size(), {-1, -1});
    const auto nominate = [&](NodeId node, std::tuple<int64_t, double> rank) {
      const UnitId unit = units_.of_shaped[node];
      if (rank > ranks[unit]) std::tie(ranks[unit], units_.all[unit].chief) = std::pair(rank, node);
    };
    for (NodeId node = 0; node < graph_.size(); ++node) {
      units_.of_shaped.push_back(units_.of_placed[placed_[node]]);
      const Work& work = work_.of(node);
      nominate(node, {0, !work.is_kernel ? 0 : 1 + work.cost.weight()});
    }
    for (const Variable& variable : variables) {
      const Size size = variable_size(problem_.shaped, work_.sizes(), variable.node);
      int64_t& total = units_.all[units_.of_shaped[variable.node]].variable_bytes;
      total = saturating_sum(total, size.most.value_or(size.least));
      nominate(variable.node, {variable.slot_of ? 1 : saturating_sum(size.least, 2), 0});
    }
  }

  const Problem& problem_;
  const PlacementConstraints& constraints_;
  const StepWork& work_;
  const Graph& graph_;
  int64_t large_input_;
  NodeId size_;  // Of the graph that is placed, whose nodes the sets hold.
  DisjointSets sets_;
  std::vector<Choices::Id> choices_;
  std::vector<bool> is_heavy_;
  std::vector<NodeId> placed_;
  Units units_;
};

}  // namespace

Units form_units(const Problem& problem, const PlacementConstraints& constraints,
                 const StepWork& work, const std::vector<Variable>& variables,
                 const Capacities& capacities) {
  constexpr int64_t kPartsOfCapacity = 20;
  int64_t smallest = INT64_MAX;
  for (DeviceId device = 0; device < std::ssize(problem.cluster.devices()); ++device)
    smallest = std::min(smallest, capacities.usable(device).value_or(INT64_MAX));
  return Coarsener(problem, constraints, work, smallest / kPartsOfCapacity).run(variables);
}

}  // namespace graphplace::optimize
