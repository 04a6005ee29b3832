#include "tensorflow/plan/requests.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/wire.h"
#include "graph/plan/selector_set.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/passes/editing.h"
#include "tensorflow/plan/plan_warnings.h"

namespace graphplace::tf {
namespace {

bool clear_device(NodeId, Request& request) {
  const bool had_one = std::exchange(request.is_malformed, false);
  return !std::exchange(request.device, {}).empty() || had_one;
}

bool clear_colocation(NodeId, Request& request) {
  return request.colocation_changed = !std::exchange(request.colocated_with, {}).empty();
}

// The steps are those of "How a plan is applied" in docs/reference/plans.md.
class PlanRun {
 public:
  PlanRun(const Model& model, const Plan& plan, const std::optional<JobSizes>& cluster)
      : model_(model),
        graph_(model.graph),
        plan_(plan),
        cluster_(cluster),
        review_(plan, model, warnings()) {
    if (!model.lowering) return;
    copied_.assign(graph_.size(), kNoNode);
    for (const Follower& follower : model.lowering->followers) {
      if (follower.rule != Follower::Rule::fills) copied_[follower.node] = follower.leader;
    }
  }

  Requests run() && {
    const bool reimports = !plan_.scopes.empty() || !plan_.colocate.empty();
    read_file_requests(reimports ? DeviceSpec::Syntax::python : DeviceSpec::Syntax::runtime);
    // A string that only passes through a node is its leader's fault.
    for (const Follower& follower : followers_of(model_)) {
      if (follower.rule != Follower::Rule::fills || follower.own_device.empty())
        result_.nodes[follower.node].is_malformed = false;
    }
    clear(plan_.clear_devices, "the file requests no device for these nodes", clear_device);
    clear(plan_.clear_colocation, "the file colocates none of these nodes", clear_colocation);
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
    result_.nodes.reserve(graph_.size());
    for (NodeId node = 0; node < graph_.size(); ++node) {
      const std::optional<DeviceSpec>& device = parsed[graph_.device_id(node)];
      Request& request = result_.nodes.emplace_back(
          Request{.device = device.value_or(DeviceSpec()), .is_malformed = !device});
      const Attr classes = graph_.attr(node, kClassAttr);
      if (!classes) continue;
      for (const auto& entry :
           wire::Fields(wire::bytes_field(classes.encoded(), attr_field::kList))) {
        if (entry.is_bytes(attr_field::kString) && entry.bytes.starts_with(kColocationPrefix))
          request.colocated_with.push_back(entry.bytes.substr(kColocationPrefix.size()));
      }
    }
  }

  // `change` is given each selected node with its request, and says whether it altered that.
  void apply_rule(const Rule& rule, const std::vector<NodeId>& selected,
                  const std::string& why_idle, auto change) {
    bool changed = false;
    for (const NodeId node : selected) {
      if (!model_.is_helper(node)) changed |= change(node, result_.nodes[node]);
    }
    review_.review_rule(rule, !selected.empty(), changed, {why_idle, "remove it"});
  }

  void clear(const std::optional<Rule>& rule, const std::string& why_idle, auto change) {
    if (rule)
      apply_rule(*rule, nodes_where(graph_, make_test(rule->match, model_)), why_idle, change);
  }

  void colocate() {
    if (plan_.colocate.empty()) return;
    const auto selected = select_each(selectors_of(plan_.colocate), model_);
    for (size_t i = 0; const ColocateRule& rule : plan_.colocate) {
      const NodeId target = model_.require_node(rule.with, rule.place + ".with");
      const auto why_idle =
          fmt::format("its nodes are '{}' or already colocated with it", rule.with);
      apply_rule(rule, selected[i++], why_idle, [&](NodeId node, Request& request) {
        if (node == target || std::ranges::count(request.colocated_with, rule.with) > 0)
          return false;
        request.colocated_with.push_back(graph_.name(target));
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
    return std::ranges::any_of(names,
                               [&](std::string_view name) { return name != graph_.name(node); });
  }

  void apply_scopes() {
    const ScopeEnvironment environment{model_, cluster_,
                                       [this](NodeId node) { return result_.nodes[node].device; }};
    std::vector<DeviceFunction> functions;
    std::vector<ScopeUse> uses(plan_.scopes.size());
    for (const Scope& scope : plan_.scopes) {
      functions.push_back(make_device_function(scope, environment));
      result_.scope_places.push_back(scope.place);
    }
    SelectorSet selectors(selectors_of(plan_.scopes), model_);
    for (const NodeId node : graph_.order())
      apply_scopes_to(node, selectors.matching(node), functions, uses);
    for (size_t i = 0; i < uses.size(); ++i)
      review_.review_scope(plan_.scopes[i], uses[i], environment);
  }

  void apply_scopes_to(NodeId node, const std::vector<int32_t>& scopes,
                       std::vector<DeviceFunction>& functions, std::vector<ScopeUse>& uses) {
    Request& request = result_.nodes[node];
    const bool bound = is_bound(node), colocated = is_colocated(node);
    // TensorFlow's importer leaves a function's body as it is.
    if (colocated && !graph_.origin(node).is_inlined()) request.device = {};
    DeviceSpec device = request.device;
    ScopeUse* isolating = nullptr;
    for (size_t inner = scopes.size(); inner-- > 0;) {
      const int32_t scope = scopes[inner];
      ScopeUse& use = uses[scope];
      ++use.matched;
      if (treats_variables_apart(plan_.scopes[scope]) && graph_.is_variable(node))
        use.variables.push_back(node);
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
    for (const Follower& follower : followers_of(model_)) {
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
    // A trace renames a function's arguments, and is never imported.
    if (graph_.ops().find("_Retval") != NameTable::kMissing) return;
    Diagnostic warning{.code = "dangling_colocation",
                       .fix = "drop these entries with a plan's clear_colocation"};
    std::vector<std::string_view> names;
    std::vector<NodeId> namers;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      const auto& own = result_.nodes[node].colocated_with;
      names.insert(names.end(), own.begin(), own.end());
      namers.resize(names.size(), node);
    }
    const std::vector<NodeId> targets = graph_.find_all(names);
    for (size_t i = 0; i < names.size(); ++i) {
      if (targets[i] != kNoNode) continue;
      const std::string_view namer = graph_.name(namers[i]);
      if (warning.nodes.empty()) {
        const bool in_function = graph_.origin(namers[i]).is_inlined();
        warning.message = fmt::format(
            "'{}' is colocated with '{}', which does not exist; TensorFlow can place such a "
            "graph{}",
            namer, names[i], in_function ? "" : ", but not import it from Python");
      }
      if (warning.nodes.empty() || warning.nodes.back() != namer) warning.nodes.emplace_back(namer);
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
  PlanReview review_;
};

}  // namespace

Requests apply_plan(const Model& model, const Plan& plan, const std::optional<JobSizes>& cluster) {
  return PlanRun(model, plan, cluster).run();
}

}  // namespace graphplace::tf
