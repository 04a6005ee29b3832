#include <algorithm>

#include "report/report.h"

namespace graphplace::report {

std::vector<Finding> findings_of(const Report& report) {
  std::vector<Finding> findings;
  if (report.check != nullptr) findings = report.check->findings;
  if (report.diff != nullptr) findings = report.diff->findings;
  const auto add = [&](const std::vector<Diagnostic>& entries, Severity severity) {
    for (const Diagnostic& entry : entries)
      findings.push_back({entry.code, severity, entry.nodes, entry.message, entry.fix});
  };
  add(report.diagnostics.errors, Severity::error);
  add(report.diagnostics.warnings, Severity::warning);
  std::stable_sort(findings.begin(), findings.end(),
                   [](const Finding& a, const Finding& b) { return a.severity > b.severity; });
  return findings;
}

}  // namespace graphplace::report
