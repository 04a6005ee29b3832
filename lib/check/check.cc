#include "check/check.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/built_in.h"

namespace graphplace::check {

Inquiry::Inquiry(const Subject& of, const Settings& with, RuleRun& into)
    : subject(of), settings(with), run(into) {
  if (settings.ignore) ignored_ = select(*settings.ignore, subject.placed.typed().model());
}

bool Inquiry::ignores(std::string_view node) const {
  if (ignored_.empty()) return false;
  const NodeId id = subject.placed.graph().find(node);
  return id != kNoNode && ignored_[id];
}

void Inquiry::add(const std::string& topic, std::string_view node,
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

void Inquiry::add(Finding finding, Severity at_most) {
  finding.rule = run.id;
  finding.severity = settings.severity.value_or(std::min(run.severity, at_most));
  findings.push_back(std::move(finding));
}

void Inquiry::skip(std::string why) {
  run.gap = std::move(why);
  run.is_skipped = true;
}

Check run_rules(const Subject& subject, const Rules& rules) {
  Check check;
  const Settings defaults;
  const auto inquire = [&](RuleRun run, const Settings& settings, const auto& judge) {
    Inquiry inquiry(subject, settings, run);
    judge(inquiry);
    std::move(inquiry.findings.begin(), inquiry.findings.end(), std::back_inserter(check.findings));
    check.rules.push_back(std::move(run));
  };
  for (const BuiltIn& rule : built_in_rules()) {
    const auto given = rules.settings.find(rule.id);
    const Settings& settings = given == rules.settings.end() ? defaults : given->second;
    if (settings.is_off) continue;
    inquire({std::string(rule.id), std::string(rule.summary),
             settings.severity.value_or(rule.severity)},
            settings, [&](Inquiry& inquiry) {
              rule.judge != nullptr ? rule.judge(inquiry) : adopt(inquiry, rule.codes);
            });
  }
  for (const Requirement& rule : rules.requirements) {
    inquire({rule.id, rule.why.empty() ? "The rule at " + rule.place : rule.why, rule.severity},
            defaults, [&](Inquiry& inquiry) { judge_requirement(inquiry, rule); });
  }
  std::stable_sort(check.findings.begin(), check.findings.end(),
                   [](const Finding& a, const Finding& b) { return a.severity > b.severity; });
  return check;
}

}  // namespace graphplace::check
