#include "analysis/check/rule_context.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/placement/reasons.h"
#include "base/containers.h"
#include "base/text.h"
#include "graph/plan/selector_set.h"
#include "graphplace/error.h"

namespace graphplace::check {
namespace {

// A misspelt device would switch its rule off.
void require_devices(const Requirement& rule, const Cluster& cluster) {
  for (const auto* devices : {&rule.on, &rule.not_on}) {
    for (const DeviceSpec& spec : *devices) {
      if (!first_absent_field(spec, cluster)) continue;
      throw Error(rule.place,
                  fmt::format("the rule '{}' names {}, which is no device of the cluster ({})",
                              rule.id, spec.to_string(), cluster.describe()),
                  "name one that it has, such as /device:CPU:0, or change --gpus or --cluster");
    }
  }
}

// One value of a rule's list, which a misspelling would switch off.
struct DoubtfulValue {
  const Requirement* rule;
  std::string text;
  Selector match;  // Of that value alone.
};

// An op that merely does not occur is no mistake.
void add_doubtful_values(const CheckInput& input, const Requirement& rule,
                         std::vector<DoubtfulValue>& values) {
  for (const auto key : {&Selector::names, &Selector::scopes, &Selector::ops}) {
    for (const std::string& value : (rule.match.*key).value_or(std::vector<std::string>())) {
      const bool is_sound = key == &Selector::ops
                                ? input.placer.typed.knows_op(value) ||
                                      value.find_first_of("*?[") != std::string::npos
                                : input.graph().find(value) != kNoNode;
      if (!is_sound)
        values.emplace_back(DoubtfulValue{&rule, value}).match.*key = std::vector{value};
    }
  }
}

void judge_devices(RuleContext& context, const Requirement& rule,
                   const std::vector<NodeId>& nodes) {
  const CheckInput& input = context.input;
  for (const NodeId node : nodes) {
    if (input.placer.typed.model().is_helper(node)) continue;
    const DeviceId device = input.placement.device(node);
    if (device == kNoDevice) {
      context.run.gap = "some of its nodes cannot be placed";
      continue;
    }
    const auto is_there = [&](const DeviceSpec& spec) {
      return input.placer.cluster.spec(device).satisfies(spec);
    };
    const bool is_banned = std::ranges::any_of(rule.not_on, is_there);
    if (!is_banned && (rule.on.empty() || std::ranges::any_of(rule.on, is_there))) continue;
    context.add(is_banned ? "not_on" : "on", input.graph().name(node), [&] {
      return Words{
          fmt::format("'{}' runs on {} ({}), but must {}be on {}{}", input.graph().name(node),
                      input.placer.cluster.short_name(device),
                      describe_reason(node, input.placer, input.placement), is_banned ? "not " : "",
                      joined(transformed(is_banned ? rule.not_on : rule.on, &DeviceSpec::to_string),
                             " or "),
                      rule.why.empty() ? "" : ": " + rule.why),
          "`graphplace explain GRAPH NODE --to DEVICE` gives a plan that moves it"};
    });
  }
}

}  // namespace

void run_requirements(const CheckInput& input, const std::vector<Requirement>& rules,
                      Check& check) {
  const Model& model = input.placer.typed.model();
  std::vector<DoubtfulValue> values;
  for (const Requirement& rule : rules) add_doubtful_values(input, rule, values);
  // In one pass each, as there may be a rule for each layer.
  const auto nodes_of_rule = select_each(selectors_of(rules), model);
  const auto nodes_of_value = select_each(selectors_of(values), model);
  int explanations_left = 50;  // Each searches the graph.
  const auto explain = [&](const Selector& selector) -> Mismatch {
    if (explanations_left-- > 0) return explain_mismatch(selector, model);
    return {"only the first 50 such cases are explained",
            "`graphplace place --nodes` lists the names, ops and requests"};
  };
  const Settings defaults;
  size_t value = 0;
  for (const Requirement& rule : rules) {
    require_devices(rule, input.placer.cluster);
    RuleContext context(
        input, defaults,
        {rule.id, rule.why.empty() ? "The rule at " + rule.place : rule.why, rule.severity});
    const auto warn = [&](const char* what, const Selector& selector, const std::string& topic) {
      const Mismatch why = explain(selector);
      context.add({.message = fmt::format("{} matches no node: {}", what, why.cause),
                   .fix = why.fix,
                   .subject = topic},
                  Severity::warning);
    };
    const std::vector<NodeId>& nodes = nodes_of_rule[&rule - rules.data()];
    if (nodes.empty()) warn("the rule", rule.match, "matches_nothing");
    for (; value < values.size() && values[value].rule == &rule; ++value) {
      if (!nodes.empty() && nodes_of_value[value].empty())
        warn("a value of the rule", values[value].match, "matches_nothing " + values[value].text);
    }
    judge_devices(context, rule, nodes);
    for (Finding& finding : context.findings) finding.place = rule.place;
    context.move_to(check);
  }
}

}  // namespace graphplace::check
