#include "analysis/placement/trial.h"

#include <fmt/core.h>

#include <set>

#include "base/containers.h"
#include "base/json/writer.h"
#include "base/text.h"

namespace graphplace {
namespace {

void widen(std::optional<Rule>& rule, const std::optional<Rule>& more) {
  if (more) rule = rule ? Rule{any_of({rule->match, more->match}), rule->place} : *more;
}

}  // namespace

Plan extended(Plan plan, const std::string& json) {
  if (json.empty()) return plan;
  const Plan more = parse_plan(json, "the suggested plan");
  plan.scopes.insert(plan.scopes.begin() + (plan.deployment() != nullptr ? 1 : 0),
                     more.scopes.begin(), more.scopes.end());
  widen(plan.clear_devices, more.clear_devices);
  widen(plan.clear_colocation, more.clear_colocation);
  return plan;
}

std::string as_glob(std::string_view name) {
  std::string glob;
  for (const char c : name)
    glob += c == '*' || c == '?' || c == '[' ? std::string{'[', c, ']'} : std::string{c};
  return glob;
}

TrialPlacement place_with(const Remedy& change, const PlacerInput& input, const Plan& plan) {
  const std::optional<Cluster> other =
      change.cluster.empty()
          ? std::nullopt
          : std::optional(Cluster::parse(change.cluster, "the suggested cluster", std::nullopt));
  const Cluster& cluster = other ? *other : input.cluster;
  const Requests requests = input.typed.framework().apply_plan(
      input.typed.model(), extended(plan, change.plan), cluster.job_sizes());
  const Placement placement =
      input.typed.framework().place({input.typed, requests, cluster, input.soft || change.soft});
  return {(requests.diagnostics + placement.diagnostics).errors,
          transformed(placement.nodes, &Decision::device)};
}

std::string selector_of(const Graph& graph, const std::vector<NodeId>& nodes) {
  const auto quoted = [&](NodeId node) { return json_string(as_glob(graph.name(node))); };
  const std::string names = joined(transformed(nodes, quoted));
  return fmt::format(R"({{"name": {}}})", nodes.size() == 1 ? names : "[" + names + "]");
}

std::string clearing_plan(std::string_view key, const std::string& selector) {
  return fmt::format(R"({{"{}": {}}})", key, selector);
}

std::string override_plan(const std::string& selector, const DeviceSpec& device,
                          const std::string& freed) {
  return fmt::format(R"({{{}"scopes": [{{"match": {}, "override": "{}"}}]}})",
                     freed.empty() ? "" : fmt::format(R"("clear_colocation": {}, )", freed),
                     selector, device.to_string());
}

std::vector<NodeId> steering_nodes(const PlacerInput& input, const std::vector<NodeId>& nodes) {
  const Graph& graph = input.typed.graph();
  std::set<NodeId> seen, steering;
  for (std::vector<NodeId> pending = nodes; !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    const Request& request = input.requests.nodes[node];
    bool follows = input.typed.model().is_helper(node) || request.is_bound;
    if (request.is_bound) pending.push_back(request.leader);
    for (const std::string_view name : request.colocated_with) {
      const NodeId target = graph.find(name);
      follows |= target != node;
      if (target != kNoNode) pending.push_back(target);
    }
    if (!follows) steering.insert(node);
  }
  return {steering.begin(), steering.end()};
}

}  // namespace graphplace
