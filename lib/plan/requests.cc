#include "plan/requests.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "plan/plan_warnings.h"

namespace graphplace {
namespace {

// The steps are those of "How a plan is applied" in docs/plans.md.
class PlanRun {
 public:
  PlanRun(const Model& model, const Plan& plan, const std::optional<JobSizes>& cluster)
      : model_(model), graph_(model.graph), plan_(plan), cluster_(cluster) {
    if (!model.lowering) return;
    copied_.assign(graph_.size(), kNoNode);
    for (const Follower& follower : model.lowering->followers) {
      if (follower.rule != Follower::Rule::fills) copied_[follower.node] = follower.leader;
    }
  }

  Requests run() && {
    const bool reimports = !plan_.scopes.empty() || !plan_.colocate.empty();
    read_file_requests(reimports ? DeviceSpec::Syntax::python : DeviceSpec::Syntax::runtime);
    blame_only_authors();
    clear();
    colocate();
    report_malformed_devices();
    report_dangling_colocations();
    if (reimports) {
      apply_scopes();
      inherit_requests();
    }
    follow_leaders();
    result_.are_respelled = reimports;
    return std::move(result_);
  }

 private:
  void read_file_requests(DeviceSpec::Syntax syntax) {
    std::vector<std::optional<DeviceSpec>> parsed;
    for (const std::string_view device : graph_.devices().names()) {
      parsed.push_back(DeviceSpec::parse(device, syntax));
    }
    result_.nodes.resize(graph_.size());
    for (NodeId node = 0; node < graph_.size(); ++node) {
      Request& request = result_.nodes[node];
      request.device = parsed[graph_.device_id(node)].value_or(DeviceSpec());
      request.is_malformed = !parsed[graph_.device_id(node)];
      for (const std::string_view entry : graph_.attr(node, kClassAttr).strings()) {
        if (entry.starts_with(kColocationPrefix)) {
          request.colocated_with.push_back(entry.substr(kColocationPrefix.size()));
        }
      }
    }
  }

  // `change` says whether it altered the request.
  template <class Change>
  void apply_rule(const Rule& rule, const std::string& why_idle, Change change) {
    const std::vector<bool> selected = select(rule.match, model_);
    bool matched = false, changed = false;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (!selected[node]) continue;
      matched = true;
      if (!model_.is_helper(node)) changed |= change(node, result_.nodes[node]);
    }
    if (!matched) return warnings().push_back(matches_nothing(rule, model_));
    review_listed_values(rule, model_, warnings());
    if (!changed) warnings().push_back(changes_nothing(rule, {why_idle, "remove it"}));
  }

  void clear() {
    if (plan_.clear_devices) {
      apply_rule(*plan_.clear_devices, "the file requests no device for these nodes",
                 [](NodeId, Request& request) {
                   const bool had_one = std::exchange(request.is_malformed, false);
                   return !std::exchange(request.device, {}).empty() || had_one;
                 });
    }
    if (plan_.clear_colocation) {
      apply_rule(*plan_.clear_colocation, "the file colocates none of these nodes",
                 [](NodeId, Request& request) {
                   request.colocation_changed = !std::exchange(request.colocated_with, {}).empty();
                   return request.colocation_changed;
                 });
    }
  }

  void colocate() {
    for (const ColocateRule& rule : plan_.colocate) {
      const NodeId target = model_.require_node(rule.with, rule.place + ".with");
      apply_rule(rule, fmt::format("its nodes are '{}' or already colocated with it", rule.with),
                 [&](NodeId node, Request& request) {
                   auto& names = request.colocated_with;
                   if (node == target || std::count(names.begin(), names.end(), rule.with) > 0) {
                     return false;
                   }
                   names.push_back(graph_.name(target));
                   return request.colocation_changed = true;
                 });
    }
  }

  // The node whose request this one is bound to have, or else itself.
  NodeId leader_of(NodeId node) const {
    while (!copied_.empty() && copied_[node] != kNoNode) node = copied_[node];
    return node;
  }

  // No file can give such a node a request of its own, so no scope does.
  bool is_bound(NodeId node) const { return model_.is_helper(node) || leader_of(node) != node; }

  bool is_colocated(NodeId node) const {
    const auto& names = result_.nodes[node].colocated_with;
    return std::any_of(names.begin(), names.end(),
                       [&](std::string_view name) { return name != graph_.name(node); });
  }

  void apply_scopes() {
    const ScopeEnvironment environment{model_, cluster_,
                                       [this](NodeId node) { return result_.nodes[node].device; }};
    std::vector<DeviceFunction> functions;
    std::vector<ScopeUse> uses;
    for (const Scope& scope : plan_.scopes) {
      functions.push_back(make_device_function(scope, environment));
      uses.push_back({.selected = select(scope.match, model_)});
      result_.scope_places.push_back(scope.place);
    }
    for (const NodeId node : graph_.order()) apply_scopes_to(node, functions, uses);
    for (size_t i = 0; i < uses.size(); ++i) {
      review_scope(plan_.scopes[i], uses[i], environment, warnings());
    }
  }

  void apply_scopes_to(NodeId node, std::vector<DeviceFunction>& functions,
                       std::vector<ScopeUse>& uses) {
    Request& request = result_.nodes[node];
    const bool bound = is_bound(node), colocated = is_colocated(node);
    // TensorFlow's importer leaves a function's body as it is.
    if (colocated && graph_.origin(node).kind == Origin::Kind::file) request.device = {};
    DeviceSpec device = request.device;
    ScopeUse* isolating = nullptr;
    for (auto scope = static_cast<int32_t>(uses.size()); scope-- > 0;) {
      ScopeUse& use = uses[scope];
      if (!use.selected[node]) continue;
      ++use.matched;
      if (bound) {
        if (use.bound++ == 0) use.bound_example = node;
      } else if (colocated) {
        if (use.colocated++ == 0) use.colocation = {node, request.colocated_with.front()};
      } else if (isolating != nullptr) {
        ++use.hidden;
        isolating->has_effect = true;
      } else if (std::holds_alternative<Isolate>(plan_.scopes[scope].action)) {
        isolating = &use;
      } else {
        const DeviceSpec before = std::exchange(device, functions[scope](node, device));
        for (const DeviceSpec::Field field : DeviceSpec::kFields) {
          if (device[field] != before[field]) request.set_by[field] = scope;
        }
        use.changed_some |= device != before;
      }
    }
    request.device = device;
    for (const int32_t scope : request.set_by) {
      if (scope != Request::kFile) uses[scope].has_effect = true;
    }
  }

  void inherit_requests() {
    for (const NodeId node : graph_.order()) {
      Request& request = result_.nodes[node];
      if (!is_colocated(node) || is_bound(node)) continue;
      for (const std::string_view name : request.colocated_with) {
        const NodeId named = graph_.find(name),
                     target = named == kNoNode ? named : leader_of(named);
        if (target == kNoNode || result_.nodes[target].device.empty()) continue;
        request.device = result_.nodes[target].device;
        request.set_by = result_.nodes[target].set_by;
        request.inherited_from = target;
        break;
      }
    }
  }

  // What TensorFlow would derive if it inlined the graph with the plan's requests written in.
  void follow_leaders() {
    if (!model_.lowering) return;
    for (const Follower& follower : model_.lowering->followers) {
      Request& request = result_.nodes[follower.node];
      const Request& leader = result_.nodes[follower.leader];
      const bool fills = follower.rule == Follower::Rule::fills;
      const DeviceSpec own =
          fills ? DeviceSpec::parse(follower.own_device).value_or(DeviceSpec()) : DeviceSpec();
      for (const DeviceSpec::Field field : DeviceSpec::kFields) {
        const bool is_its_own = request.device.has(field) &&
                                (own.has(field) || request.set_by[field] != Request::kFile ||
                                 request.inherited_from != kNoNode);
        if (fills && is_its_own) continue;
        request.device = request.device.with(field, leader.device[field]);
        request.set_by[field] = leader.set_by[field];
        request.from_leader[field] = leader.device.has(field);
      }
      request.leader = follower.leader;
      request.is_bound = !fills;
      if (follower.rule == Follower::Rule::copies_with_location)
        request.colocated_with = leader.colocated_with;
    }
  }

  // A string that only passes through a node is its leader's fault.
  void blame_only_authors() {
    if (!model_.lowering) return;
    for (const Follower& follower : model_.lowering->followers) {
      if (follower.rule != Follower::Rule::fills || follower.own_device.empty()) {
        result_.nodes[follower.node].is_malformed = false;
      }
    }
  }

  void report_malformed_devices() {
    std::map<int32_t, std::vector<std::string>> by_device;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (result_.nodes[node].is_malformed) {
        by_device[graph_.device_id(node)].emplace_back(graph_.name(node));
      }
    }
    for (const auto& [id, nodes] : by_device) {
      const std::string_view text = graph_.devices()[id];
      result_.diagnostics.errors.push_back(
          {"malformed_device", nodes,
           fmt::format("'{}' requests '{}', which TensorFlow cannot parse", nodes[0], text),
           DeviceSpec::suggest(text)});
    }
  }

  void report_dangling_colocations() {
    Diagnostic warning{.code = "dangling_colocation",
                       .fix = "drop these entries with a plan's clear_colocation"};
    for (NodeId node = 0; node < graph_.size(); ++node) {
      for (const std::string_view name : result_.nodes[node].colocated_with) {
        if (graph_.find(name) != kNoNode) continue;
        if (warning.nodes.empty()) {
          const bool in_function = graph_.origin(node).kind != Origin::Kind::file;
          warning.message = fmt::format(
              "'{}' is colocated with '{}', which does not exist; TensorFlow can place such a "
              "graph{}",
              graph_.name(node), name, in_function ? "" : ", but not import it from Python");
        }
        warning.nodes.emplace_back(graph_.name(node));
        break;
      }
    }
    if (!warning.nodes.empty()) warnings().push_back(std::move(warning));
  }

  std::vector<Diagnostic>& warnings() { return result_.diagnostics.warnings; }

  const Model& model_;
  const Graph& graph_;
  const Plan& plan_;
  const std::optional<JobSizes>& cluster_;
  std::vector<NodeId> copied_;  // For each node of a lowered graph, whose request it copies.
  Requests result_;
};

}  // namespace

std::string Requests::source(NodeId node, DeviceSpec::Field field) const {
  const int32_t scope = nodes[node].set_by[field];
  return scope == Request::kFile ? "the file" : scope_places[scope];
}

Requests apply_plan(const Model& model, const Plan& plan, const std::optional<JobSizes>& cluster) {
  return PlanRun(model, plan, cluster).run();
}

}  // namespace graphplace
