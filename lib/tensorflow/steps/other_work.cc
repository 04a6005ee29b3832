// Finds the work that no known entry point runs.
#include "tensorflow/steps/steps.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/disjoint_sets.h"
#include "base/text.h"
#include "tensorflow/ops/ops.h"
#include "tensorflow/steps/training.h"

namespace graphplace::tf {
namespace {

// Each step costs as much to count as the nodes that it runs, so the smaller ones share the last.
constexpr size_t kMostStepsOfAKind = 4;

// Beside these, a node without inputs does nothing until it is read.
constexpr std::string_view kIdleOps =
    "DisableCopyOnRead Identity IdentityN IsVariableInitialized IteratorToStringHandle Merge NoOp "
    "PlaceholderWithDefault QueueClose QueueCloseV2 QueueSize QueueSizeV2 Rank ReadVariableOp "
    "RefSwitch Shape ShapeN Size Switch VarIsInitializedOp";
// Python leaves such arithmetic on shapes behind, wherever it could use a static one instead.
constexpr std::string_view kArithmeticOnSizes =
    "Add AddV2 Cast ConcatV2 Equal FloorDiv Identity Maximum Mul Pack Prod Slice StridedSlice Sub";

// What a node and those before it do that no step does yet.
enum Effect : uint8_t {
  kWorks = 1,
  kEnqueues = 2,
  kSaves = 4,
  kLoads = 8,  // Weights, from a checkpoint or from the caller.
  kInitializes = 16,
  kAssigns = 32,  // In any other way.
  kStartsIterator = 64,
};

class WorkFinder {
 public:
  WorkFinder(const Model& model, const std::vector<bool>& is_covered)
      : model_(model),
        graph_(model.graph),
        handles_(graph_),
        effects_(graph_.size()),
        depth_(graph_.size()),
        gives_sizes_(graph_.size()) {
    for (const NodeId node : graph_.order()) {
      gives_sizes_[node] = gives_sizes(node);
      if (is_covered[node]) continue;
      const uint8_t own = gives_sizes_[node] ? 0 : own_effect(node);
      effects_[node] = own;
      for (const Port& input : graph_.inputs(node)) {
        effects_[node] |= effects_[input.node];
        depth_[node] = std::max(depth_[node], depth_[input.node]);
      }
      if (own != 0) ++depth_[node];
    }
  }

  std::vector<OtherWork> find() const {
    std::map<Effect, std::vector<NodeId>> sinks;
    for (const NodeId sink : sinks_without_dead_ends(model_)) {
      if (effects_[sink] != 0) sinks[main_effect(effects_[sink])].push_back(sink);
    }
    // A step is named for its first sink, which is then the one behind most work.
    for (auto& [effect, nodes] : sinks)
      std::ranges::sort(nodes, std::greater(),
                        [&](NodeId sink) { return std::pair(depth_[sink], sink); });
    std::vector<OtherWork> found;
    const auto add = [&](Step::Kind kind, std::vector<std::vector<NodeId>> groups) {
      for (size_t i = 0; i < groups.size(); ++i) {
        if (i < kMostStepsOfAKind) found.push_back({kind});
        std::vector<NodeId>& into = found.back().sinks;
        into.insert(into.end(), groups[i].begin(), groups[i].end());
      }
    };
    add(Step::Kind::computes, sharing_work(sinks[kWorks]));
    std::vector<std::vector<NodeId>> enqueues;
    for (const NodeId sink : sinks[kEnqueues]) enqueues.push_back({sink});
    add(Step::Kind::enqueues, enqueues);
    if (!sinks[kInitializes].empty()) add(Step::Kind::sets_variables, {sinks[kInitializes]});
    if (!sinks[kStartsIterator].empty()) add(Step::Kind::sets_tables, {sinks[kStartsIterator]});
    add(Step::Kind::checkpoints, sharing_work(sinks[kSaves]));
    add(Step::Kind::checkpoints, sharing_work(sinks[kLoads]));
    return found;
  }

 private:
  bool gives_sizes(NodeId node) const {
    constexpr int64_t kMostSizes = 16;
    const std::string_view op = graph_.op(node);
    if (op == "Const")
      return graph_.attr(node, "value").tensor().shape().elements().value_or(INT64_MAX) <=
             kMostSizes;
    const auto inputs = graph_.data_inputs(node);
    return graph_.role(node) == Role::metadata ||
           (std::ranges::all_of(
                inputs,
                [&](const Port& input) { return static_cast<bool>(gives_sizes_[input.node]); }) &&
            is_one_of(op, kArithmeticOnSizes));
  }

  uint8_t own_effect(NodeId node) const {
    const std::string_view op = graph_.op(node);
    const auto inputs = graph_.data_inputs(node);
    if (inputs.empty() || is_one_of(op, kIdleOps)) return 0;
    if (op.starts_with("QueueEnqueue") || op.ends_with("Stage")) return kEnqueues;
    if (is_one_of(op, "Save SaveSlices SaveV2")) return kSaves;
    if (op == "MakeIterator") return kStartsIterator;
    if (op.starts_with("Restore")) return kLoads;
    const NodeId variable = handles_.written_by(node);
    if (variable == kNoNode) return kWorks;
    if (graph_.role(node) != Role::assign) return kAssigns;
    if (graph_.op(graph_.behind_identities(inputs.back()).node) == "Placeholder") return kLoads;
    const std::string_view name = graph_.name(node), owner = graph_.name(variable);
    return name.starts_with(owner) && name.substr(owner.size()) == "/Assign" ? kInitializes
                                                                             : kAssigns;
  }

  static Effect main_effect(uint8_t all) {
    for (const Effect each : {kSaves, kLoads, kStartsIterator}) {
      if ((all & each) != 0) return each;
    }
    if ((all & kAssigns) != 0) return kWorks;
    return (all & kEnqueues) != 0 ? kEnqueues : (all & kInitializes) != 0 ? kInitializes : kWorks;
  }

  // Sinks go together if they have a computation in common, and not merely inputs or variables.
  // The largest group comes first.
  std::vector<std::vector<NodeId>> sharing_work(const std::vector<NodeId>& sinks) const {
    if (sinks.empty()) return {};
    const std::vector<bool> runs = graph_.upstream(sinks);
    DisjointSets sets(graph_.size());
    for (NodeId node = 0; node < graph_.size(); ++node) {
      for (const Port& input : graph_.inputs(node)) {
        const bool is_source = graph_.data_inputs(input.node).empty() ||
                               handles_.read_by(input.node) != kNoNode ||
                               graph_.op(input.node) == "PlaceholderWithDefault";
        if (runs[node] && !is_source) sets.join(node, input.node);
      }
    }
    std::vector<NodeId> size(graph_.size());
    for (NodeId node = 0; node < graph_.size(); ++node) ++size[sets.find(node)];
    std::map<NodeId, size_t> index;
    std::vector<std::vector<NodeId>> groups;
    for (const NodeId sink : sinks) {
      const auto [entry, is_new] = index.try_emplace(sets.find(sink), groups.size());
      if (is_new) groups.emplace_back();
      groups[entry->second].push_back(sink);
    }
    std::ranges::stable_sort(groups, std::greater(),
                             [&](const auto& group) { return size[sets.find(group[0])]; });
    return groups;
  }

  const Model& model_;
  const Graph& graph_;
  VariableHandles handles_;
  std::vector<uint8_t> effects_;
  std::vector<int32_t> depth_;  // The longest chain of such work up to each node.
  std::vector<bool> gives_sizes_;
};

}  // namespace

std::vector<NodeId> sinks_without_dead_ends(const Model& model) {
  const Graph& graph = model.graph;
  std::vector<NodeId> sinks = model.sinks();
  const auto is_gradient = [&](NodeId node) { return !gradient_scope(graph.name(node)).empty(); };
  if (std::ranges::none_of(sinks, is_gradient)) return sinks;
  const VariableHandles handles(graph);
  std::vector<NodeId> writes, writes_in_scope, optimizers;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (handles.written_by(node) == kNoNode) continue;
    writes.push_back(node);
    if (is_gradient(node)) writes_in_scope.push_back(node);
    if (is_optimizer_op(graph.op(node))) optimizers.push_back(node);
  }
  // An optimizer that is fed its gradients needs them all fetched, though a summary reads one.
  const std::vector<bool> after_gradient = after_gradients(graph);
  const bool are_fed_back =
      std::ranges::any_of(optimizers, [&](NodeId node) { return !after_gradient[node]; });
  const std::vector<bool> counts_as_reader =
      are_fed_back ? graph.upstream(writes) : std::vector<bool>(graph.size(), true);
  // Where nothing reads any gradient of a scope, they are there to be fetched.
  std::set<std::string_view> read_scopes;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (is_gradient(node) || model.is_helper(node) || !counts_as_reader[node]) continue;
    for (const Port& input : graph.data_inputs(node))
      read_scopes.insert(gradient_scope(graph.name(input.node)));
  }
  // People name their own scopes "gradients" too.
  const std::vector<bool> has_effect = graph.downstream(writes_in_scope);
  std::erase_if(sinks, [&](NodeId sink) {
    return is_gradient(sink) && !has_effect[sink] &&
           read_scopes.contains(gradient_scope(graph.name(sink)));
  });
  return sinks;
}

std::vector<OtherWork> find_other_work(const Model& model, const std::vector<bool>& is_covered) {
  return WorkFinder(model, is_covered).find();
}

}  // namespace graphplace::tf
