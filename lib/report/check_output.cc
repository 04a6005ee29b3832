// The `check` command, as text and as JSON.
#include <fmt/core.h>

#include <map>

#include "base/quantities.h"
#include "base/text.h"
#include "report/json/json_output.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

// Rules with the same gap share a line.
Section gap_section(const check::Check& check) {
  std::map<std::pair<bool, std::string>, std::vector<std::string>> rules;
  for (const check::RuleRun& rule : check.rules) {
    if (!rule.gap.empty()) rules[{!rule.is_skipped, rule.gap}].push_back(rule.id);
  }
  Section section;
  for (const auto& [gap, ids] : rules) {
    section.add(fmt::format("{}: {}, as {}.", gap.first ? "Partly checked" : "Not checked",
                            listed(ids, 6), gap.second));
  }
  return section;
}

}  // namespace

std::string check_verdict(const check::Check& check) {
  const bool has_only_old = check.findings.empty() && !check.accepted.empty();
  std::string verdict = fmt::format("{}: {}", check.fails() ? "Failed" : "Passed",
                                    has_only_old ? "nothing new" : tally(check.findings));
  if (!check.accepted.empty())
    verdict += "; the baseline accepts " + counted(check.accepted.size(), "finding");
  if (check.fixed > 0)
    verdict += fmt::format("; {} fixed since the baseline", counted(check.fixed, "finding"));
  return verdict + ".";
}

void add_check(const Report& report, bool is_roomy, Document& document) {
  // For each rule, so that a flood of one hides no other.
  const size_t limit = is_roomy || report.list_nodes ? SIZE_MAX : 5;
  Section section{"Findings"};
  std::map<std::string_view, size_t> seen;
  const std::vector<Finding>& findings = report.check->findings;
  for (const Finding& finding : findings) {
    if (++seen[finding.rule] <= limit) section.add(item_of(finding, finding.nodes.size()));
  }
  const size_t hidden = findings.size() - section.blocks.size();
  if (hidden > 0) section.add(fmt::format("{} more; --all lists them.", hidden));
  document.push_back(std::move(section));
  document.push_back(gap_section(*report.check));
  if (!is_roomy) document.back().add(check_verdict(*report.check));
}

void write_findings(std::string_view key, const std::vector<Finding>& findings, JsonWriter& json) {
  write_objects(json, key, findings, [&](const Finding& finding) {
    json.field("rule", finding.rule);
    json.field("severity", severity_name(finding.severity));
    json.field("message", finding.message);
    json.field("fix", finding.fix);
    json.field("subject", finding.subject);
    json.field("place", unless_empty(finding.place));
    if (finding.excess_bytes) json.field("excess_bytes", *finding.excess_bytes);
    json.field("node_count", finding.nodes.size());
    json.field("nodes", finding.nodes);
  });
}

void write_check(const check::Check& check, JsonWriter& json) {
  json.field("passed", !check.fails());
  json.field("fail_on", check.fail_on ? severity_name(*check.fail_on) : "never");
  write_findings("findings", check.findings, json);
  write_findings("accepted", check.accepted, json);
  json.field("gone_from_baseline", check.fixed);
  write_objects(json, "rules", check.rules, [&](const check::RuleRun& rule) {
    json.field("rule", rule.id);
    json.field("severity", severity_name(rule.severity));
    json.field("checked", rule.is_skipped ? "not" : rule.gap.empty() ? "fully" : "partly");
    json.field("because", unless_empty(rule.gap));
  });
}

}  // namespace graphplace::report
