#pragma once

#include <string>
#include <string_view>

#include "report/report.h"

// The formats that other programs read. Each keeps names from a graph as text.
namespace graphplace::report {

using Sink = JsonWriter::Sink;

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

}  // namespace graphplace::report
