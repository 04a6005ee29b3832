#include "analysis/check/check.h"

#include <algorithm>

#include "analysis/check/built_in.h"
#include "analysis/check/requirements.h"

namespace graphplace::check {

Check run_rules(const Subject& subject, const Rules& rules) {
  Check check{.built_in = subject.graph().framework().rules()};
  const Settings defaults;
  const auto inquire = [&](RuleRun run, const Settings& settings, const auto& judge) {
    Inquiry inquiry(subject, settings, run);
    judge(inquiry);
    std::move(inquiry.findings.begin(), inquiry.findings.end(), std::back_inserter(check.findings));
    check.rules.push_back(std::move(run));
  };
  for (const BuiltIn& rule : check.built_in) {
    const auto given = rules.settings.find(rule.id);
    const Settings& settings = given == rules.settings.end() ? defaults : given->second;
    if (settings.is_off) continue;
    inquire({std::string(rule.id), std::string(rule.summary),
             settings.severity.value_or(rule.severity)},
            settings, [&](Inquiry& inquiry) {
              rule.judge != nullptr ? rule.judge(inquiry) : adopt(inquiry, rule.codes);
            });
  }
  Requirements requirements(subject, rules.requirements);
  for (const Requirement& rule : rules.requirements) {
    inquire({rule.id, rule.why.empty() ? "The rule at " + rule.place : rule.why, rule.severity},
            defaults, [&](Inquiry& inquiry) {
              requirements.judge(inquiry, &rule - rules.requirements.data());
            });
  }
  std::stable_sort(check.findings.begin(), check.findings.end(),
                   [](const Finding& a, const Finding& b) { return a.severity > b.severity; });
  return check;
}

}  // namespace graphplace::check
