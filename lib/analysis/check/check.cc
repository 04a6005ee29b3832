#include "analysis/check/check.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "analysis/check/rule_context.h"
#include "base/containers.h"
#include "base/text.h"

namespace graphplace::check {
namespace {

bool has_memory(RuleContext& context) {
  if (context.input.memory == nullptr) context.skip("the graph has errors");
  return context.input.memory != nullptr;
}

}  // namespace

RuleContext::RuleContext(const CheckInput& of, const Settings& with, RuleRun rule)
    : input(of), settings(with), run(std::move(rule)) {
  if (settings.ignore) ignored_ = select(*settings.ignore, input.placed.typed().model());
}

bool RuleContext::ignores(std::string_view node) const {
  if (ignored_.empty()) return false;
  const NodeId id = input.placed.graph().find(node);
  return id != kNoNode && ignored_[id];
}

void RuleContext::add(const std::string& topic, std::string_view node,
                      const std::function<Words()>& word) {
  if (ignores(node)) return;
  const auto [entry, is_new] = index_of_topic_.try_emplace(topic, findings.size());
  if (is_new) {
    Words words = word();
    add({.message = std::move(words.message), .fix = std::move(words.fix), .subject = topic},
        words.at_most);
  }
  std::vector<std::string>& nodes = findings[entry->second].nodes;
  if (nodes.empty() || nodes.back() != node) nodes.emplace_back(node);
}

void RuleContext::add(Finding finding, Severity at_most) {
  finding.rule = run.id;
  finding.severity = settings.severity.value_or(std::min(run.severity, at_most));
  findings.push_back(std::move(finding));
}

void RuleContext::skip(std::string why) {
  run.gap = std::move(why);
  run.is_skipped = true;
}

bool RuleContext::can_judge(NodeId node) {
  const bool is_placed = input.placed.device(node) != kNoDevice;
  if (!is_placed) run.gap = "some nodes cannot be placed";
  return is_placed;
}

void RuleContext::move_to(Check& check) {
  std::ranges::move(findings, std::back_inserter(check.findings));
  check.rules.push_back(std::move(run));
}

void adopt(RuleContext& context, const Diagnostic& entry, bool is_warning) {
  Finding finding{.message = entry.message,
                  .fix = entry.fix,
                  .subject = entry.subject.empty() ? entry.code : entry.subject,
                  .place = entry.place,
                  .excess_bytes = entry.excess_bytes};
  for (const std::string& node : entry.nodes) {
    if (!context.ignores(node)) finding.nodes.push_back(node);
  }
  if (finding.nodes.empty() && !entry.nodes.empty()) return;
  context.add(std::move(finding), is_warning ? Severity::warning : Severity::error);
}

void adopt(RuleContext& context, std::string_view codes) {
  const Diagnostics& all = context.input.diagnostics;
  for (const auto* entries : {&all.errors, &all.warnings}) {
    for (const Diagnostic& entry : *entries) {
      if (is_one_of(entry.code, codes)) adopt(context, entry, entries == &all.warnings);
    }
  }
}

void judge_budget(RuleContext& context) {
  if (!has_memory(context)) return;
  const MemoryAudit& memory = *context.input.memory;
  if (!memory.verdict)
    return context.skip("no capacity is given (--gpu t4, or --budget GPU=16GiB)");
  const auto name = [&](DeviceId device) {
    return context.input.placer.cluster.short_name(device);
  };
  if (!memory.not_judged.empty())
    context.run.gap = "no capacity is given for " + listed(transformed(memory.not_judged, name));
  adopt(context, kOverBudget.codes);
}

void judge_balance(RuleContext& context) {
  if (has_memory(context)) adopt(context, "ps_imbalance");
}

const BuiltIn* find_built_in(BuiltInRules rules, std::string_view id) {
  const auto found = std::ranges::find(rules, id, &BuiltIn::id);
  return found == rules.end() ? nullptr : &*found;
}

bool Check::has_rule_for(std::string_view code) const {
  return std::ranges::any_of(built_in,
                             [&](const BuiltIn& rule) { return is_one_of(code, rule.codes); });
}

Check run_rules(const CheckInput& input, const Rules& rules) {
  Check check{.built_in = input.graph().framework().rules()};
  const Settings defaults;
  for (const BuiltIn& rule : check.built_in) {
    const auto given = rules.settings.find(rule.id);
    const Settings& settings = given == rules.settings.end() ? defaults : given->second;
    if (settings.is_off) continue;
    RuleContext context(input, settings,
                        {std::string(rule.id), std::string(rule.summary),
                         settings.severity.value_or(rule.severity)});
    rule.judge != nullptr ? rule.judge(context) : adopt(context, rule.codes);
    context.move_to(check);
  }
  run_requirements(input, rules.requirements, check);
  std::ranges::stable_sort(check.findings, std::greater(), &Finding::severity);
  return check;
}

}  // namespace graphplace::check
