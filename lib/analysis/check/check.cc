#include "analysis/check/check.h"

#include <algorithm>
#include <functional>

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
