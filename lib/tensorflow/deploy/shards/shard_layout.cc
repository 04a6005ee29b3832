#include "tensorflow/deploy/shards/shard_layout.h"

#include <fmt/core.h>

#include <map>

#include "base/text.h"
#include "graphplace/error.h"
#include "tensorflow/deploy/clones/roles.h"
#include "tensorflow/deploy/draft.h"
#include "tensorflow/ops/ops.h"
#include "tensorflow/passes/editing.h"
#include "tensorflow/plan/plan_warnings.h"

namespace graphplace::tf::deploy {
namespace {

// What TensorFlow's variable_axis_size_partitioner assumes.
constexpr int64_t kBytesOfAString = 16;

// For each slot, the variable that it serves.
class SlotOwners {
 public:
  explicit SlotOwners(const TypedGraph& typed) : typed_(typed), graph_(typed.graph()) {
    std::vector<bool> is_trained(graph_.size());
    for (const NodeId node : typed.model().collection("trainable_variables"))
      is_trained[node] = true;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (!is_optimizer_op(graph_.op(node)) || graph_.data_inputs(node).empty()) continue;
      const NodeId owner = variable_behind(graph_, graph_.data_inputs(node)[0]);
      if (owner == kNoNode) continue;
      is_trained[owner] = true;
      tie_inputs(node, owner);
    }
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (graph_.is_variable(node) && !is_trained[node]) tie_to_neighbour(node);
    }
  }

  // A variable that is no slot owns itself.
  NodeId of(NodeId variable) const {
    while (owners_.contains(variable)) variable = owners_.at(variable);
    return variable;
  }

 private:
  void tie(NodeId slot, NodeId owner) {
    if (slot != kNoNode && owner != kNoNode && graph_.is_variable(owner) && of(owner) != slot &&
        declared_shape(graph_, slot) == declared_shape(graph_, owner)) {
      owners_.try_emplace(slot, owner);
    }
  }

  void tie_inputs(NodeId update, NodeId owner) {
    const auto inputs = graph_.data_inputs(update);
    const auto declared = typed_.declared_inputs(update);
    for (size_t i = 1; i < std::min(inputs.size(), declared.size()); ++i) {
      if (is_variable_type(declared[i])) tie(variable_behind(graph_, inputs[i]), owner);
    }
  }

  // Sparse Adam and moving averages are written as plain ops, so only these signs are left.
  void tie_to_neighbour(NodeId slot) {
    const std::string_view name = graph_.name(slot);
    if (const size_t end = name.rfind('/'); end != std::string_view::npos)
      tie(slot, graph_.find(name.substr(0, end)));
    for (const std::string_view entry : graph_.attr(slot, kClassAttr).strings())
      tie(slot, colocation_target(graph_, entry));
  }

  const TypedGraph& typed_;
  const Graph& graph_;
  std::map<NodeId, NodeId> owners_;
};

int32_t count_shards(const Model& model, NodeId variable, const PartitionRule& rule) {
  const Shape shape = declared_shape(model.graph, variable);
  const DType dtype = declared_dtype(model.graph, variable);
  if (!shape.elements()) {
    refuse(rule.place, model, variable, "has the open shape " + shape.to_string(),
           "give the variable a fixed shape, or leave it out of the rule");
  }
  if (shape.rank() == 0 || shape.elements() == 0) return 1;
  if (rule.shards) return static_cast<int32_t>(std::min(*rule.shards, shape[0]));
  const int64_t row_elements = *shape.elements() / shape[0];
  const int64_t elements = *rule.max_shard_bytes / element_bytes(dtype).value_or(kBytesOfAString);
  const int64_t shards = (shape[0] - 1) / std::max<int64_t>(1, elements / row_elements) + 1;
  if (shards > kMostShards) {
    throw Error(rule.place,
                fmt::format("'{}' would have {} shards, and the most is {}",
                            model.graph.name(variable), shards, kMostShards),
                "raise max_shard_bytes");
  }
  return static_cast<int32_t>(shards);
}

Mismatch why_idle(bool has_variable, bool has_owner) {
  if (!has_variable) return {"none of its nodes is a variable", "select the variables"};
  if (!has_owner)
    return {"it selects only slots, which follow their variable", "select that variable"};
  return {"each of its variables is a scalar, fits in one shard or is taken by a later rule",
          "ask for more or smaller shards, or remove it"};
}

void refuse_aliases(const Model& model, const std::vector<ShardLayout>& layouts) {
  const Graph& graph = model.graph;
  std::multimap<std::string_view, NodeId> holders;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (graph.is_variable(node)) holders.emplace(shared_name_of(graph, node), node);
  }
  holders.erase("");
  const auto check = [&](NodeId variable, const std::string& place) {
    const auto range = holders.equal_range(shared_name_of(graph, variable));
    for (auto other = range.first; other != range.second; ++other) {
      if (other->second == variable || graph.attr(other->second, "container").string() !=
                                           graph.attr(variable, "container").string())
        continue;
      refuse(place, model, other->second,
             fmt::format("shares its storage with '{}'", graph.name(variable)),
             "use one node for the variable, or leave it out of the rule");
    }
  };
  for (const ShardLayout& layout : layouts) {
    check(layout.variable, layout.place);
    for (const NodeId slot : layout.slots) check(slot, layout.place);
  }
}

}  // namespace

bool is_update(std::string_view op) {
  if (is_optimizer_op(op)) return true;
  if (op.starts_with("Resource")) op.remove_prefix(std::string_view("Resource").size());
  return is_one_of(op,
                   "Assign AssignAdd AssignAddVariableOp AssignSub AssignSubVariableOp "
                   "AssignVariableOp ScatterAdd ScatterDiv ScatterMax ScatterMin ScatterMul "
                   "ScatterSub ScatterUpdate");
}

std::string_view shared_name_of(const Graph& graph, NodeId variable) {
  // Handles with this name are each a variable of their own.
  constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  const std::string_view name = graph.attr(variable, "shared_name").string();
  if (name == kAnonymous) return {};
  return name.empty() && graph.op(variable) != "VarHandleOp" ? graph.name(variable) : name;
}

std::vector<ShardLayout> choose_layouts(const TypedGraph& typed,
                                        const std::vector<PartitionRule>& rules,
                                        std::vector<Diagnostic>& warnings) {
  const Model& model = typed.model();
  const Graph& graph = model.graph;
  const SlotOwners owners(typed);
  std::map<NodeId, ShardLayout> chosen;
  PlanReview review(rules, model, warnings);
  for (auto rule = rules.rbegin(); rule != rules.rend(); ++rule) {
    const std::vector<bool> selected = select(rule->match, model);
    bool has_variable = false, has_owner = false, has_effect = false;
    for (NodeId node = 0; node < graph.size(); ++node) {
      if (!selected[node] || !graph.is_variable(node)) continue;
      has_variable = true;
      if (owners.of(node) != node) continue;
      has_owner = true;
      if (chosen.contains(node)) continue;
      const int32_t shards = count_shards(model, node, *rule);
      chosen[node] = {
          node, {}, shards > 1 ? declared_shape(graph, node)[0] : 0, shards, rule->place};
      // One shard is how a later rule exempts a variable.
      has_effect |= shards > 1 || (rule->shards == 1 && rules.size() > 1);
    }
    review.review_rule(*rule, std::ranges::find(selected, true) != selected.end(), has_effect,
                       why_idle(has_variable, has_owner));
  }
  for (NodeId node = 0; node < graph.size(); ++node) {
    const auto owner = chosen.find(owners.of(node));
    if (owner != chosen.end() && owner->first != node) owner->second.slots.push_back(node);
  }
  std::vector<ShardLayout> layouts;
  for (auto& entry : chosen) {
    if (entry.second.shards > 1) layouts.push_back(std::move(entry.second));
  }
  refuse_aliases(model, layouts);
  return layouts;
}

}  // namespace graphplace::tf::deploy
