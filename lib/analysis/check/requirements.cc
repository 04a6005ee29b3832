#include "analysis/check/requirements.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/placement/reasons.h"
#include "base/text.h"
#include "graph/plan/selector_set.h"
#include "graphplace/error.h"

namespace graphplace::check {
namespace {

std::string spell_devices(const std::vector<DeviceSpec>& devices) {
  std::vector<std::string> names;
  names.reserve(devices.size());
  for (const DeviceSpec& device : devices) names.push_back(device.to_string());
  return joined(names, " or ");
}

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

}  // namespace

Requirements::Requirements(const CheckInput& subject, const std::vector<Requirement>& rules)
    : model_(subject.placer.typed.model()),
      rules_(rules),
      selected_(select_each(selectors_of(rules), model_)) {
  std::vector<const Selector*> alone;
  values_.reserve(rules.size());
  for (const Requirement& rule : rules) {
    for (const Value& value : values_.emplace_back(doubtful_values(subject, rule.match)))
      alone.push_back(&value.alone);
  }
  const std::vector<std::vector<NodeId>> matches = select_each(alone, model_);
  auto next = matches.begin();
  for (std::vector<Value>& values : values_) {
    for (Value& value : values) value.is_idle = next++->empty();
  }
}

// An op that merely does not occur is no mistake.
std::vector<Requirements::Value> Requirements::doubtful_values(const CheckInput& subject,
                                                               const Selector& match) {
  std::vector<Value> values;
  for (const auto key : {&Selector::names, &Selector::scopes, &Selector::ops}) {
    for (const std::string& value : (match.*key).value_or(std::vector<std::string>())) {
      const bool is_sound = key == &Selector::ops
                                ? subject.placer.typed.knows_op(value) ||
                                      value.find_first_of("*?[") != std::string::npos
                                : subject.graph().find(value) != kNoNode;
      if (!is_sound) values.emplace_back(Value{.text = value}).alone.*key = std::vector{value};
    }
  }
  return values;
}

// Each explanation searches the graph.
Mismatch Requirements::explain(const Selector& selector) {
  constexpr int kMostExplained = 50;
  if (++explained_ <= kMostExplained) return explain_mismatch(selector, model_);
  return {"like many before it", "`graphplace place --nodes` lists the names, ops and requests"};
}

void Requirements::judge(RuleContext& context, size_t index) {
  const CheckInput& subject = context.input;
  const Requirement& rule = rules_[index];
  require_devices(rule, subject.placer.cluster);
  if (selected_[index].empty()) {
    const Mismatch why = explain(rule.match);
    return context.add({.message = "the rule matches no node: " + why.cause,
                        .fix = why.fix,
                        .subject = "matches_nothing",
                        .place = rule.place},
                       Severity::warning);
  }
  for (const Value& value : values_[index]) {
    if (!value.is_idle) continue;
    const Mismatch why = explain(value.alone);
    context.add({.message = "a value of the rule matches no node: " + why.cause,
                 .fix = why.fix,
                 .subject = "matches_nothing " + value.text},
                Severity::warning);
  }
  for (const NodeId node : selected_[index]) {
    if (model_.is_helper(node)) continue;
    const DeviceId device = subject.placement.device(node);
    if (device == kNoDevice) {
      context.run.gap = "some of its nodes cannot be placed";
      continue;
    }
    const auto is_there = [&](const DeviceSpec& spec) {
      return subject.placer.cluster.devices()[device].spec.satisfies(spec);
    };
    const bool is_banned = std::ranges::any_of(rule.not_on, is_there);
    if (!is_banned && (rule.on.empty() || std::ranges::any_of(rule.on, is_there))) continue;
    context.add(is_banned ? "not_on" : "on", model_.graph.name(node), [&] {
      return Words{
          fmt::format("'{}' runs on {} ({}), but must {}be on {}{}", model_.graph.name(node),
                      subject.placer.cluster.short_name(device),
                      describe_reason(node, subject.placer, subject.placement),
                      is_banned ? "not " : "", spell_devices(is_banned ? rule.not_on : rule.on),
                      rule.why.empty() ? "" : ": " + rule.why),
          "`graphplace explain GRAPH NODE --to DEVICE` gives a plan that moves it"};
    });
  }
  for (Finding& finding : context.findings) finding.place = rule.place;
}

}  // namespace graphplace::check
