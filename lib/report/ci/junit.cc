// A test case for each finding, and for each rule that found nothing.
#include <fmt/core.h>

#include <set>

#include "base/text.h"
#include "report/ci/formats.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

struct TestCase {
  std::string title, content;
};

TestCase case_of(const Finding& finding, bool fails) {
  const std::vector<std::string> lines = transformed(lines_of(finding), markup_text);
  const std::string text = joined(lines, "\n") + "\n";
  const std::string about = finding.nodes.empty() ? finding.subject : finding.nodes[0];
  return {about.empty() ? finding.rule : fmt::format("{}: {}", finding.rule, about),
          fails ? fmt::format("<failure type=\"{}\" message=\"{}\">{}</failure>", finding.rule,
                              lines[0], text)
                : fmt::format("<system-out>{}: {}</system-out>", severity_name(finding.severity),
                              text)};
}

TestCase case_of(const check::RuleRun& rule) {
  const std::string gap = markup_text(rule.gap);
  if (rule.is_skipped) return {rule.id, fmt::format("<skipped message=\"{}\"/>", gap)};
  return {rule.id, gap.empty() ? "" : fmt::format("<system-out>partly: {}</system-out>", gap)};
}

}  // namespace

void write_junit(const Report& report, const Sink& sink) {
  std::vector<TestCase> cases;
  std::set<std::string> fired;
  int64_t failures = 0, skipped = 0;
  for (const Finding& finding : findings_of(report)) {
    const bool fails = report.command == Command::check ? report.check->fails(finding)
                                                        : finding.severity == Severity::error;
    failures += fails ? 1 : 0;
    cases.push_back(case_of(finding, fails));
    fired.insert(finding.rule);
  }
  if (report.check != nullptr) {
    for (const check::RuleRun& rule : report.check->rules) {
      if (fired.contains(rule.id)) continue;
      skipped += rule.is_skipped ? 1 : 0;
      cases.push_back(case_of(rule));
    }
  }
  if (cases.empty()) cases.push_back({std::string(command_name(report.command))});

  const std::string suite = fmt::format("graphplace.{}", command_name(report.command));
  sink(fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{0}\" {1}>\n"
      "  <testsuite name=\"{2}\" {1} skipped=\"{3}\">\n",
      suite, fmt::format(R"(tests="{}" failures="{}" errors="0")", cases.size(), failures),
      markup_text(location_of(report, {}).file), skipped));
  // GitLab shows only one of the cases that share a name.
  std::map<std::string, int> uses;
  for (const auto& [title, content] : cases) {
    std::string name = inert(clipped(title, 200));
    if (const int use = ++uses[name]; use > 1) name += fmt::format(" ({})", use);
    sink(fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", suite,
                     markup_text(name), content));
  }
  sink("  </testsuite>\n</testsuites>\n");
}

}  // namespace graphplace::report
