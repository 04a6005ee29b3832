
#include <algorithm>

#include <fmt/core.h>

#include "base/quantities.h"
#include "base/text.h"
#include "report/text/sections.h"

namespace graphplace::report {

std::vector<Finding> findings_of(const Report& report) {
  std::vector<Finding> findings;
  if (report.check != nullptr) findings = report.check->findings;
  if (report.diff != nullptr) findings = report.diff->findings;
  const auto add = [&](const std::vector<Diagnostic>& entries, Severity severity) {
    for (const Diagnostic& entry : entries) {
      if (report.restates(entry)) continue;
      findings.push_back({entry.code, severity, entry.nodes, entry.message, entry.fix,
                          entry.subject, entry.place, entry.excess_bytes});
    }
  };
  add(report.diagnostics.errors, Severity::error);
  add(report.diagnostics.warnings, Severity::warning);
  return largest_first(std::move(findings), &Finding::severity);
}

bool fails(const Report& report) {
  if (report.diff != nullptr) return report.diff->fails();
  return !report.diagnostics.errors.empty() ||
         (report.command == Command::check && report.check->fails());
}

std::string tally(const std::vector<Finding>& findings) {
  std::vector<std::string> parts;
  for (const Severity severity : kSeverities) {
    const auto count = std::ranges::count(findings, severity, &Finding::severity);
    if (count > 0) parts.insert(parts.begin(), counted(count, severity_name(severity)));
  }
  return parts.empty() ? "no findings" : listed(parts);
}

std::string_view command_name(Command command) {
  constexpr std::array kNames = {"audit",   "place",    "shapes",  "memory",    "replay",
                                 "inspect", "explain",  "convert", "variables", "check",
                                 "diff",    "simulate", "optimize"};
  return kNames[static_cast<size_t>(command)];
}

Item item_of(const Finding& finding, size_t nodes) {
  constexpr std::array kTones = {Item::Tone::quiet, Item::Tone::caution, Item::Tone::bad};
  return {kTones[static_cast<size_t>(finding.severity)],
          fmt::format("{}:", severity_name(finding.severity)),
          fmt::format("{} [{}{}]", finding.message, finding.rule,
                      nodes > 1 ? ", " + counted(nodes, "node") : ""),
          {"fix: " + clipped(finding.fix, 400)}};
}

}  // namespace graphplace::report
