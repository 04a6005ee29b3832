// Pins findings to files and lines, as GitHub Actions' workflow commands do.
#include <fmt/core.h>

#include <filesystem>

#include "base/text.h"
#include "report/ci/formats.h"

namespace graphplace::report {
namespace {

std::string encoded(std::string_view text, std::string_view special) {
  return percent_encoded(text, [&](char c) { return special.find(c) != std::string_view::npos; });
}

std::string property(std::string_view text) { return encoded(inert(text), "%:,"); }

// CI systems know a file by its path in the checkout.
std::string shortened(std::string_view file) {
  const std::filesystem::path path = std::filesystem::path(file).lexically_normal();
  std::error_code error;
  const std::filesystem::path inside =
      path.lexically_relative(std::filesystem::current_path(error));
  return path.is_absolute() && !inside.empty() && *inside.begin() != ".." ? inside : path;
}

}  // namespace

void write_annotations(const Report& report, const Sink& sink) {
  for (const Finding& finding : findings_of(report)) {
    const Location where = location_of(report, finding);
    sink(fmt::format(
        "::{} file={}{},title={}::{}\n",
        finding.severity == Severity::note ? "notice" : severity_name(finding.severity),
        property(where.file), where.line ? fmt::format(",line={}", *where.line) : "",
        property("graphplace " + finding.rule), encoded(joined(lines_of(finding), "\n"), "%\n")));
  }
}

Location location_of(const Report& report, const Finding& finding) {
  // "plan.json:4: scopes[1]".
  const std::string_view place =
      std::string_view(finding.place).substr(0, finding.place.rfind(": "));
  if (const size_t colon = place.rfind(':'); colon != std::string_view::npos)
    return {shortened(place.substr(0, colon)), parse_count(place.substr(colon + 1))};
  return {shortened(report.diff != nullptr ? report.diff->after.file : report.file->model().file)};
}

std::vector<std::string> lines_of(const Finding& finding) {
  constexpr size_t kLongestLine = 2000, kNodesShown = 10;
  std::vector<std::string> lines = {finding.message, "fix: " + finding.fix};
  if (!finding.nodes.empty()) lines.push_back("nodes: " + listed(finding.nodes, kNodesShown));
  for (std::string& line : lines) line = inert(clipped(line, kLongestLine));
  return lines;
}

}  // namespace graphplace::report
