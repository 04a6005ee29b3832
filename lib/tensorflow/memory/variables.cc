#include "tensorflow/memory/residents.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "base/text.h"
#include "graph/model.h"
#include "graph/step.h"
#include "tensorflow/catalog/file_info.h"
#include "tensorflow/steps/steps.h"
#include "tensorflow/steps/training.h"

namespace graphplace::tf {
namespace {

constexpr std::string_view kStandardCollections =
    "variables trainable_variables local_variables model_variables";
// Handles with this shared name are each a variable of their own.
constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

class VariableFinder {
 public:
  explicit VariableFinder(const PlacedGraph& placed)
      : placed_(placed),
        shaped_(placed.shaped()),
        graph_(placed.graph()),
        model_(placed.typed().model()) {}

  std::vector<Variable> list() && {
    const std::vector<bool> is_in_use = nodes_in_use(model_);
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (graph_.is_variable(node) && is_in_use[node]) add(node);
    }
    if (all_.empty()) return {};
    read_collections();
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (is_optimizer_op(graph_.op(node))) tie_slots_of(node);
      const auto target = of_node_.find(assigned_variable(shaped_, node));
      if (target != of_node_.end() && !all_[target->second].is_set)
        all_[target->second].is_set = !reads_own_target(shaped_, node);
    }
    for (Variable& variable : all_) tie_by_name(variable);
    tie_by_arithmetic();
    if (model_.is_rewritten) tie_mirrors();
    for (Variable& variable : all_) find_whole(variable);
    return std::move(all_);
  }

 private:
  void add(NodeId node) {
    const std::string_view shared = graph_.attr(node, "shared_name").string();
    const DeviceId device = placed_.device(node);
    size_t index = all_.size();
    if (!shared.empty() && shared != kAnonymous) {
      index = shared_.try_emplace({device, graph_.attr(node, "container").string(), shared}, index)
                  .first->second;
    }
    of_node_[node] = index;
    if (index < all_.size()) return;
    all_.push_back({.node = node,
                    .name = graph_.name(node),
                    .dtype = graph_.attr(node, "dtype").type().dtype,
                    .shape = shaped_.variable_shape(node),
                    .is_resource = graph_.op(node) == "VarHandleOp",
                    .device = device,
                    .is_trainable = note(node).is_trainable,
                    .is_set = model_.is_captured_variable(node)});
    by_name_.try_emplace(graph_.name(node), index);
    if (!shared.empty()) by_name_.try_emplace(shared, index);
  }

  VariableNote note(NodeId node) const {
    for (const auto name : {graph_.attr(node, "shared_name").string(), graph_.name(node)}) {
      const auto found = info(model_).variable_notes.find(name);
      if (!name.empty() && found != info(model_).variable_notes.end()) return found->second;
    }
    return {};
  }

  void read_collections() {
    for (const auto& [name, nodes] : model_.collections) {
      for (const NodeId node : nodes) {
        const auto found = of_node_.find(node);
        if (found == of_node_.end()) continue;
        Variable& variable = all_[found->second];
        auto& list = is_one_of(name, kStandardCollections) ? variable.collections
                                                           : variable.other_collections;
        if (list.empty() || list.back() != name) list.emplace_back(name);
      }
    }
    for (Variable& variable : all_) {
      if (!variable.collections.empty())
        variable.is_trainable = variable.is_in("trainable_variables");
    }
  }

  // An optimizer's op takes the variable first, and then its slots.
  void tie_slots_of(NodeId node) {
    const auto inputs = graph_.data_inputs(node);
    const auto declared = shaped_.typed.declared_inputs(node);
    const auto variable_in = [&](size_t i) {
      return of_node_.find(shaped_.facts(inputs[i]).handle_of);
    };
    for (size_t i = 1; i < std::min(inputs.size(), declared.size()); ++i) {
      if (!declared[i].is_ref && declared[i].dtype != DType::resource) break;
      if (variable_in(0) == of_node_.end() || variable_in(i) == of_node_.end()) continue;
      tie(all_[variable_in(i)->second], variable_in(0)->second, shaped_.typed.input_name(node, i));
    }
  }

  void tie(Variable& slot, size_t owner, std::string_view role) {
    const std::string_view prefix = all_[owner].name;
    if (slot.slot_of || &slot == &all_[owner] || all_[owner].slot_of) return;
    slot.slot_of = owner;
    const bool is_named_after = slot.name.starts_with(prefix) &&
                                slot.name.size() > prefix.size() + 1 &&
                                slot.name[prefix.size()] == '/';
    slot.slot = is_named_after ? slot.name.substr(prefix.size() + 1) : role;
  }

  // Optimizers that are written as plain ops name a slot "VARIABLE/SLOT", or in Keras
  // "OPTIMIZER/VARIABLE/SLOT" or "OPTIMIZER/SLOT/VARIABLE".
  void tie_by_name(Variable& slot) {
    const VariableNote noted = note(slot.node);
    if (const auto owner = by_name_.find(noted.slot_of); owner != by_name_.end())
      return tie(slot, owner->second, noted.slot);
    const std::string_view name = slot.name;
    const size_t first = name.find('/'), last = name.rfind('/');
    if (slot.is_trainable == true || first == std::string_view::npos) return;
    const auto try_owner = [&](std::string_view owner_name, std::string_view role, bool is_loose) {
      const auto found = by_name_.find(owner_name);
      if (found == by_name_.end()) return;
      const Variable& owner = all_[found->second];
      const bool is_alike = owner.shape == slot.shape;
      if (owner.is_trainable ? *owner.is_trainable && (is_loose || is_alike) : is_loose && is_alike)
        tie(slot, found->second, role);
    };
    try_owner(name.substr(0, last), name.substr(last + 1), true);
    if (first == last) return;
    const size_t second = name.find('/', first + 1);
    try_owner(name.substr(first + 1, last - first - 1), name.substr(last + 1), false);
    try_owner(name.substr(second + 1), name.substr(first + 1, second - first - 1), false);
  }

  void tie_by_arithmetic() {
    const OptimizerState state = find_optimizer_state(model_);
    for (const auto& [slot, owner] : state.owners) {
      if (!of_node_.contains(slot) || !of_node_.contains(owner)) continue;
      Variable& variable = all_[of_node_[slot]];
      const Shape scalar = Shape::scalar();
      // A scalar, such as a running product of decay rates, serves all variables alike.
      const bool is_shared = variable.shape == scalar && all_[of_node_[owner]].shape != scalar;
      if (variable.is_trainable != true && !is_shared) tie(variable, of_node_[owner], "state");
    }
    for (const NodeId node : state.trained) {
      if (model_.is_captured_variable(node) && !all_[of_node_.at(node)].slot_of)
        all_[of_node_.at(node)].is_trainable = true;
    }
  }

  // A mirror is what its master is, though its clone's arithmetic may not show that.
  void tie_mirrors() {
    std::map<std::pair<NodeId, int32_t>, size_t> mirrors;  // By original and clone.
    std::map<NodeId, size_t> masters;
    for (size_t i = 0; i < all_.size(); ++i) {
      const Origin& origin = graph_.origin(all_[i].node);
      if (origin.kind == Origin::Kind::mirror) mirrors[{origin.source, origin.clone}] = i;
      if (origin.kind == Origin::Kind::kept) masters[origin.source] = i;
    }
    for (const auto& [key, mirror] : mirrors) {
      if (!masters.contains(key.first)) continue;
      const Variable& master = all_[masters[key.first]];
      if (!master.slot_of) continue;
      const auto owner = mirrors.find({model_.original(all_[*master.slot_of].node), key.second});
      if (owner != mirrors.end()) tie(all_[mirror], owner->second, master.slot);
    }
  }

  void find_whole(Variable& variable) const {
    const VariableNote noted = note(variable.node);
    variable.whole = noted.whole;
    variable.whole_shape = noted.whole_shape;
    // A GraphDef has only the names: "table/part_3", and "table/part_3/Adam" for a slot.
    constexpr std::string_view kPart = "/part_";
    const size_t start = variable.name.rfind(kPart);
    if (!variable.whole.empty() || start == std::string_view::npos) return;
    const std::string_view rest = variable.name.substr(start + kPart.size());
    const size_t end = std::min(rest.find('/'), rest.size());
    if (parse_count(rest.substr(0, end)))
      variable.whole = fmt::format("{}{}", variable.name.substr(0, start), rest.substr(end));
  }

  const PlacedGraph& placed_;
  const ShapedGraph& shaped_;
  const Graph& graph_;
  const Model& model_;
  std::vector<Variable> all_;
  std::unordered_map<NodeId, size_t> of_node_;
  std::unordered_map<std::string_view, size_t> by_name_;
  std::map<std::tuple<DeviceId, std::string_view, std::string_view>, size_t> shared_;
};

}  // namespace

bool reads_own_target(const ShapedGraph& shaped, NodeId assign) {
  constexpr size_t kMostVisits = 1000;
  const Graph& graph = shaped.graph();
  const NodeId target = assigned_variable(shaped, assign);
  if (target == kNoNode) return false;
  std::unordered_set<NodeId> seen;
  std::vector<NodeId> queue = {graph.data_inputs(assign)[1].node};
  for (size_t next = 0; next < std::min(queue.size(), kMostVisits); ++next) {
    const NodeId node = queue[next];
    if (shaped.typed.output_count(node) > 0 && shaped.facts({node, 0}).handle_of == target)
      return true;
    // One branch of a cond may be there for the first time.
    if (is_one_of(graph.op(node), "IsVariableInitialized Merge RestoreV2 VarIsInitializedOp"))
      continue;
    for (const Port& input : graph.data_inputs(node)) {
      if (seen.insert(input.node).second) queue.push_back(input.node);
    }
  }
  return false;
}

std::vector<Variable> list_variables(const PlacedGraph& placed) {
  return VariableFinder(placed).list();
}

}  // namespace graphplace::tf
