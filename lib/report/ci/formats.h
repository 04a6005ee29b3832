#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "report/report.h"

// The formats that other programs read. Each keeps names from a graph as text.
namespace graphplace::report {

// GitHub refuses a longer comment.
inline constexpr size_t kLongestComment = 65'536;

// The title, then the document in at most `limit` bytes. Long sections are cut evenly.
std::string render_markdown(std::string_view title, const Document& document, size_t limit);

void write_markdown(const Report& report, const Sink& sink);
void write_junit(const Report& report, const Sink& sink);
void write_sarif(const Report& report, const Sink& sink);
void write_annotations(const Report& report, const Sink& sink);
// The command's main table; `explain` and `convert` have none.
void write_csv(const Report& report, const Sink& sink);
// The placed graph, or a diff's new side.
void write_dot(const Report& report, const Sink& sink);

// Where to pin a finding: on the rule behind it, or else on the graph's file.
struct Location {
  std::string file;  // From the working folder, if it lies in it.
  std::optional<int64_t> line;
};

Location location_of(const Report& report, const Finding& finding);

// The message, the fix and the first nodes, each on its own line.
std::vector<std::string> lines_of(const Finding& finding);

}  // namespace graphplace::report
