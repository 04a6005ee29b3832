#include "tensorflow/plan/plan_warnings.h"

#include <fmt/core.h>

#include "base/quantities.h"
#include "base/text.h"
#include "graph/plan/selector_set.h"

namespace graphplace::tf {
namespace {

constexpr std::array kListKeys = {&Selector::names, &Selector::scopes};

Mismatch why_idle(const Scope& scope, const ScopeUse& use, const ScopeEnvironment& environment) {
  const Graph& graph = environment.model.graph;
  if (use.bound == use.matched) {
    const NodeId maker = graph.origin(use.bound_example).source;
    return {
        fmt::format("TensorFlow derives the requests of its nodes, such as '{}', as it lowers '{}'",
                    graph.name(use.bound_example), graph.name(maker)),
        "select that node, or the inputs that they pass on"};
  }
  if (use.bound + use.colocated == use.matched) {
    return {fmt::format("its nodes are colocated ('{}' with '{}'), and scopes skip those",
                        graph.name(use.colocation.first), use.colocation.second),
            "select the node that they follow, or free them with clear_colocation"};
  }
  if (use.bound + use.colocated + use.hidden == use.matched) {
    return {"a later scope with \"device\": null hides it from its nodes",
            "move it after that scope"};
  }
  if (use.changed_some) {
    return {"an earlier \"override\" replaces each field that it sets", "remove one of the two"};
  }
  if (std::holds_alternative<Isolate>(scope.action)) {
    return {"\"device\": null hides earlier scopes, and none matches its nodes",
            "move it after the scope to hide; clear_devices drops the file's own requests"};
  }
  if (std::holds_alternative<Override>(scope.action)) {
    return {"its nodes already request that", "remove it"};
  }
  if (const auto* setter = std::get_if<ReplicaSetter>(&scope.action);
      setter != nullptr && ps_task_count(*setter, scope.place, environment.cluster) == 0) {
    return {"there are no parameter servers, so the setter does nothing, as in TensorFlow",
            "set ps_tasks above 0, or give the cluster the job of ps_device"};
  }
  if (const auto* action = std::get_if<DeviceOf>(&scope.action);
      action != nullptr && environment.request_of(graph.find(action->node)).empty()) {
    return {fmt::format("'{}' has no request to copy", action->node),
            "use a \"colocate\" rule to follow wherever it is placed"};
  }
  if (std::holds_alternative<VariableChooser>(scope.action) && use.variables.empty()) {
    return {"none of its nodes is a variable", "select the variables"};
  }
  return {"its nodes already have a request for what it sets, from the file or a later scope",
          "use \"override\", or drop the file's requests with clear_devices"};
}

void review_ps_ops(const Scope& scope, const ReplicaSetter& setter, const ScopeUse& use,
                   const Graph& graph, std::vector<Diagnostic>& warnings) {
  std::vector<std::string> missed;
  std::set<std::string> ops;
  for (const NodeId node : use.variables) {
    if (is_ps_op(setter, graph.op(node))) continue;
    missed.emplace_back(graph.name(node));
    ops.emplace(graph.op(node));
  }
  if (missed.empty()) return;
  warnings.push_back({"ps_ops_miss_variables", missed,
                      fmt::format("{}: ps_ops misses {}, which will go to the worker", scope.place,
                                  counted(std::ssize(missed), "variable")),
                      fmt::format("add {} to ps_ops", listed({ops.begin(), ops.end()}))});
}

// Balancing by size cannot weigh them.
void review_unknown_sizes(const Scope& scope, const ScopeUse& use, const Graph& graph,
                          std::vector<Diagnostic>& warnings) {
  std::vector<std::string> nodes;
  for (const NodeId node : use.variables) {
    if (!variable_elements(graph, node)) nodes.emplace_back(graph.name(node));
  }
  if (nodes.empty()) return;
  warnings.push_back({"unweighed_variables", nodes,
                      fmt::format("{}: the balance leaves out {} of unknown shape", scope.place,
                                  counted(std::ssize(nodes), "variable")),
                      "place those with a later scope of their own"});
}

Selector only_value(std::optional<std::vector<std::string>> Selector::*key,
                    const std::string& value) {
  Selector selector;
  selector.*key = std::vector{value};
  return selector;
}

// The names and scopes in lists that match no node. Lists of ops are often wider than one graph
// on purpose.
std::set<const std::string*> idle_values(const std::vector<const Selector*>& selectors,
                                         const Model& model) {
  struct Value {
    Selector match;
    const std::string* text;
  };
  std::vector<Value> doubtful;
  std::set<const std::string*> idle;
  for (const Selector* selector : selectors) {
    for (const auto key : kListKeys) {
      if (!(selector->*key) || (selector->*key)->size() < 2) continue;
      for (const std::string& value : *(selector->*key)) {
        if (model.graph.find(value) != kNoNode && value.find('[') == std::string::npos) continue;
        doubtful.push_back({only_value(key, value), &value});
        idle.insert(&value);
      }
    }
  }
  SelectorSet set(selectors_of(doubtful), model);
  for (NodeId node = 0; node < model.graph.size() && !idle.empty(); ++node) {
    for (const int32_t id : set.matching(node)) idle.erase(doubtful[id].text);
  }
  return idle;
}

}  // namespace

bool treats_variables_apart(const Scope& scope) {
  return std::holds_alternative<ReplicaSetter>(scope.action) ||
         std::holds_alternative<VariableChooser>(scope.action) ||
         std::holds_alternative<LeastLoaded>(scope.action);
}

PlanReview::PlanReview(const Plan& plan, const Model& model, std::vector<Diagnostic>& warnings)
    : model_(model), warnings_(warnings) {
  std::vector<const Selector*> selectors = selectors_of(plan.scopes);
  for (const Rule& rule : plan.colocate) selectors.push_back(&rule.match);
  if (plan.clear_devices) selectors.push_back(&plan.clear_devices->match);
  if (plan.clear_colocation) selectors.push_back(&plan.clear_colocation->match);
  idle_values_ = idle_values(selectors, model);
}

PlanReview::PlanReview(const std::vector<PartitionRule>& rules, const Model& model,
                       std::vector<Diagnostic>& warnings)
    : model_(model), warnings_(warnings), idle_values_(idle_values(selectors_of(rules), model)) {}

void PlanReview::matches_nothing(const Rule& rule, const std::string& place) {
  // Each explanation searches all names, and a plan for another graph may need thousands.
  constexpr int64_t kMostNamesSearched = 2'000'000;
  const Mismatch why = explained_++ * model_.graph.size() < kMostNamesSearched
                           ? explain_mismatch(rule.match, model_)
                           : Mismatch{"no node passes it", "check that the plan is for this graph"};
  warnings_.push_back({.code = "matches_nothing",
                       .message = fmt::format("{} matches nothing: {}", rule.place, why.cause),
                       .fix = why.fix,
                       .subject = rule.text,
                       .place = place});
}

void PlanReview::review_rule(const Rule& rule, bool has_matched, bool has_changed,
                             const Mismatch& why_idle) {
  if (!has_matched) return matches_nothing(rule, rule.place);
  for (const auto key : kListKeys) {
    if (!(rule.match.*key)) continue;
    for (const std::string& value : *(rule.match.*key)) {
      if (idle_values_.contains(&value))
        matches_nothing({only_value(key, value), "a value of " + rule.place, value}, rule.place);
    }
  }
  if (has_changed) return;
  warnings_.push_back({.code = "changes_nothing",
                       .message = fmt::format("{} changes nothing: {}", rule.place, why_idle.cause),
                       .fix = why_idle.fix,
                       .subject = rule.text,
                       .place = rule.place});
}

void PlanReview::review_scope(const Scope& scope, const ScopeUse& use,
                              const ScopeEnvironment& environment) {
  if (std::holds_alternative<Deployment>(scope.action)) return;
  const bool is_idle = use.matched > 0 && !use.has_effect;
  review_rule(scope, use.matched > 0, use.has_effect,
              is_idle ? why_idle(scope, use, environment) : Mismatch());
  if (!use.has_effect) return;
  const auto* setter = std::get_if<ReplicaSetter>(&scope.action);
  if (setter != nullptr) review_ps_ops(scope, *setter, use, model_.graph, warnings_);
  if ((setter != nullptr && setter->greedy) || std::holds_alternative<LeastLoaded>(scope.action)) {
    review_unknown_sizes(scope, use, model_.graph, warnings_);
  }
}

}  // namespace graphplace::tf
