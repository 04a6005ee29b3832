#pragma once

#include <optional>
#include <string>

#include "report/report.h"

namespace graphplace::report {

// Where to pin a finding: on the rule behind it, or else on the graph's file.
struct Location {
  std::string file;  // From the working folder, if it lies in it.
  std::optional<int64_t> line;
};

Location location_of(const Report& report, const Finding& finding);

// The message, the fix and the first nodes, each on its own line.
std::vector<std::string> lines_of(const Finding& finding);

}  // namespace graphplace::report
