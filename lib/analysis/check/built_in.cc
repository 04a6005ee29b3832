// The rules that restate what an earlier stage found.
#include "analysis/check/built_in.h"

#include <algorithm>

#include "base/text.h"

namespace graphplace::check {
namespace {

bool has_memory(Inquiry& inquiry) {
  if (inquiry.subject.memory == nullptr) inquiry.skip("the graph has errors");
  return inquiry.subject.memory != nullptr;
}

}  // namespace

void judge_budget(Inquiry& inquiry) {
  if (!has_memory(inquiry)) return;
  const MemoryAudit& memory = *inquiry.subject.memory;
  if (!memory.verdict)
    return inquiry.skip("no capacity is given (--gpu t4, or --budget GPU=16GiB)");
  std::vector<std::string> names;
  names.reserve(memory.not_judged.size());
  for (const DeviceId device : memory.not_judged)
    names.push_back(inquiry.subject.input.cluster.short_name(device));
  if (!names.empty()) inquiry.run.gap = "no capacity is given for " + listed(names);
  adopt(inquiry, kOverBudget.codes);
}

void judge_balance(Inquiry& inquiry) {
  if (has_memory(inquiry)) adopt(inquiry, "ps_imbalance");
}

const BuiltIn* find_built_in(BuiltInRules rules, std::string_view id) {
  const auto found =
      std::find_if(rules.begin(), rules.end(), [&](const BuiltIn& rule) { return rule.id == id; });
  return found == rules.end() ? nullptr : &*found;
}

bool Check::has_rule_for(std::string_view code) const {
  return std::any_of(built_in.begin(), built_in.end(),
                     [&](const BuiltIn& rule) { return is_one_of(code, rule.codes); });
}

}  // namespace graphplace::check
