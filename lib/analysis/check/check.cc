#include "analysis/check/check.h"

#include <algorithm>

#include "analysis/check/built_in.h"
#include "analysis/check/requirements.h"

namespace graphplace::check {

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
