// The rules that restate what an earlier stage found.
#include "analysis/check/built_in.h"

#include <algorithm>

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

}  // namespace graphplace::check
