#include "analysis/check/rule_context.h"

#include <algorithm>
#include <iterator>

#include "base/text.h"

namespace graphplace::check {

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

}  // namespace graphplace::check
