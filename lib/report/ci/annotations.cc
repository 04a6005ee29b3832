// GitHub Actions' workflow commands.
#include <fmt/core.h>

#include "base/text.h"
#include "report/ci/formats.h"
#include "report/ci/location.h"

namespace graphplace::report {
namespace {

std::string encoded(std::string_view text, std::string_view special) {
  return percent_encoded(text, [&](char c) { return special.find(c) != std::string_view::npos; });
}

std::string property(std::string_view text) { return encoded(inert(text), "%:,"); }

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

}  // namespace graphplace::report
