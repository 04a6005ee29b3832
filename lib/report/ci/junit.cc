// A test case for each finding, and for each rule that found nothing.
#include <fmt/core.h>

#include <set>

#include "base/text.h"
#include "report/ci/formats.h"
#include "report/ci/location.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

class Suite {
 public:
  explicit Suite(const Report& report)
      : report_(report), name_(fmt::format("graphplace.{}", command_name(report.command))) {}

  void add(const Finding& finding) {
    const std::vector<std::string> lines = lines_of(finding);
    std::string text;
    for (const std::string& line : lines) text += markup_text(line) + "\n";
    const bool fails = report_.command == Command::check ? report_.check->fails(finding)
                                                         : finding.severity == Severity::error;
    failures_ += fails ? 1 : 0;
    const std::string about = finding.nodes.empty() ? finding.subject : finding.nodes[0];
    add_case(about.empty() ? finding.rule : fmt::format("{}: {}", finding.rule, about),
             fails ? fmt::format("<failure type=\"{}\" message=\"{}\">{}</failure>", finding.rule,
                                 markup_text(lines[0]), text)
                   : fmt::format("<system-out>{}: {}</system-out>", severity_name(finding.severity),
                                 text));
  }

  void add(const check::RuleRun& rule) {
    skipped_ += rule.is_skipped ? 1 : 0;
    const std::string gap = markup_text(rule.gap);
    add_case(rule.id, rule.is_skipped ? fmt::format("<skipped message=\"{}\"/>", gap)
                      : gap.empty()   ? ""
                                      : fmt::format("<system-out>partly: {}</system-out>", gap));
  }

  void add_case(const std::string& title, const std::string& content) {
    // GitLab shows only one of the cases that share a name.
    const std::string plain = inert(clipped(title, 200));
    const int turn = ++turns_[plain];
    const std::string name = turn == 1 ? plain : fmt::format("{} ({})", plain, turn);
    ++tests_;
    cases_ += fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", name_,
                          markup_text(name), content);
  }

  bool empty() const { return tests_ == 0; }

  std::string xml() const {
    const std::string counts =
        fmt::format("tests=\"{}\" failures=\"{}\" errors=\"0\"", tests_, failures_);
    return fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{0}\" {1}>\n"
        "  <testsuite name=\"{2}\" {1} skipped=\"{3}\">\n{4}  </testsuite>\n</testsuites>\n",
        name_, counts, markup_text(location_of(report_, {}).file), skipped_, cases_);
  }

 private:
  const Report& report_;
  std::string name_, cases_;
  std::map<std::string, int> turns_;
  int64_t tests_ = 0, failures_ = 0, skipped_ = 0;
};

}  // namespace

void write_junit(const Report& report, const Sink& sink) {
  Suite suite(report);
  std::set<std::string> fired;
  for (const Finding& finding : findings_of(report)) {
    suite.add(finding);
    fired.insert(finding.rule);
  }
  for (size_t i = 0; report.check != nullptr && i < report.check->rules.size(); ++i) {
    if (!fired.contains(report.check->rules[i].id)) suite.add(report.check->rules[i]);
  }
  if (suite.empty()) suite.add_case(std::string(command_name(report.command)), "");
  sink(suite.xml());
}

}  // namespace graphplace::report
