#include "analysis/check/check.h"

#include <algorithm>

#include "analysis/check/built_in.h"
#include "analysis/check/requirements.h"
#include "base/text.h"

namespace graphplace::check {
namespace {

bool has_memory(RuleContext& context) {
  if (context.input.memory == nullptr) context.skip("the graph has errors");
  return context.input.memory != nullptr;
}

}  // namespace

void judge_budget(RuleContext& context) {
  if (!has_memory(context)) return;
  const MemoryAudit& memory = *context.input.memory;
  if (!memory.verdict)
    return context.skip("no capacity is given (--gpu t4, or --budget GPU=16GiB)");
  std::vector<std::string> names;
  names.reserve(memory.not_judged.size());
  for (const DeviceId device : memory.not_judged)
    names.push_back(context.input.placer.cluster.short_name(device));
  if (!names.empty()) context.run.gap = "no capacity is given for " + listed(names);
  adopt(context, kOverBudget.codes);
}

void judge_balance(RuleContext& context) {
  if (has_memory(context)) adopt(context, "ps_imbalance");
}

const BuiltIn* find_built_in(BuiltInRules rules, std::string_view id) {
  const auto found =
      std::ranges::find_if(rules, [&](const BuiltIn& rule) { return rule.id == id; });
  return found == rules.end() ? nullptr : &*found;
}

bool Check::has_rule_for(std::string_view code) const {
  return std::ranges::any_of(built_in,
                             [&](const BuiltIn& rule) { return is_one_of(code, rule.codes); });
}

Check run_rules(const CheckInput& subject, const Rules& rules) {
  Check check{.built_in = subject.graph().framework().rules()};
  const Settings defaults;
  const auto run_rule = [&](RuleRun run, const Settings& settings, const auto& judge) {
    RuleContext context(subject, settings, run);
    judge(context);
    std::move(context.findings.begin(), context.findings.end(), std::back_inserter(check.findings));
    check.rules.push_back(std::move(run));
  };
  for (const BuiltIn& rule : check.built_in) {
    const auto given = rules.settings.find(rule.id);
    const Settings& settings = given == rules.settings.end() ? defaults : given->second;
    if (settings.is_off) continue;
    run_rule({std::string(rule.id), std::string(rule.summary),
              settings.severity.value_or(rule.severity)},
             settings, [&](RuleContext& context) {
               rule.judge != nullptr ? rule.judge(context) : adopt(context, rule.codes);
             });
  }
  Requirements requirements(subject, rules.requirements);
  for (const Requirement& rule : rules.requirements) {
    run_rule({rule.id, rule.why.empty() ? "The rule at " + rule.place : rule.why, rule.severity},
             defaults, [&](RuleContext& context) {
               requirements.judge(context, &rule - rules.requirements.data());
             });
  }
  std::ranges::stable_sort(
      check.findings, [](const Finding& a, const Finding& b) { return a.severity > b.severity; });
  return check;
}

}  // namespace graphplace::check
