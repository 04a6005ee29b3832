// GitHub's and GitLab's Markdown, for a comment or a job's summary.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "base/quantities.h"
#include "base/text.h"
#include "report/ci/formats.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

bool is_word(std::string_view text, size_t at) {
  return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
}

// After rendering, a forge still makes mentions, references, links and emoji of these.
bool starts_a_link(std::string_view text, size_t at) {
  const char c = text[at];
  return ((c == '@' || c == '#' || c == '!') && is_word(text, at + 1)) ||
         text.substr(at).starts_with("://") || (c == '.' && text.substr(0, at).ends_with("www"));
}

std::string markdown_text(std::string_view raw) {
  constexpr size_t kLongestText = 1000;
  const std::string text = inert(clipped(raw, kLongestText));
  const size_t start = text.find_first_not_of(' '),
               after_digits = text.find_first_not_of(" 0123456789");
  std::string out;
  for (size_t at = start; at < text.size(); ++at) {
    const char c = text[at];
    const bool is_markup =
        std::string_view("\\`*[]|~$").find(c) != std::string_view::npos ||
        (c == '_' && !(is_word(text, at - 1) && is_word(text, at + 1))) ||
        (at == start && std::string_view("#+-=>").find(c) != std::string::npos) ||
        (at == after_digits && (c == '.' || c == ')') && !is_word(text, at + 1));
    if (is_markup) out += '\\';
    out += c == '<' ? "&lt;" : c == '&' ? "&amp;" : std::string(1, c);
    if (starts_a_link(text, at)) out += "&NoBreak;";
  }
  return out;
}

// A section in pieces, any first few of which are whole Markdown.
using Pieces = std::vector<std::string>;

void add_table(const Table& table, Pieces& pieces) {
  constexpr size_t kRowsShown = 25;
  std::string head = "\n|", rule = "|";
  for (size_t i = 0; i < table.titles.size(); ++i) {
    head += fmt::format(" {} |", table.title(i));
    rule += table.is_number(i) ? " ---: |" : " --- |";
  }
  pieces.push_back(fmt::format("{}\n{}\n", head, rule));
  const size_t shown = std::min(table.rows.size(), std::max(table.terminal_rows, kRowsShown));
  for (const auto& row : at_most(shown, table.rows))
    pieces.push_back(fmt::format("| {} |\n", joined(transformed(row, markdown_text), " | ")));
  if (const size_t rest = table.rows_after(shown); rest > 0)
    pieces.push_back(fmt::format("\nand {} more\n", format_count(rest)));
}

Pieces pieces_of(const Section& section) {
  Pieces pieces;
  if (section.blocks.empty()) return pieces;
  if (!section.title.empty())
    pieces.push_back(fmt::format("\n#### {}\n", markdown_text(section.title)));
  bool in_list = false;
  for (const auto& block : section.blocks) {
    const auto* item = std::get_if<Item>(&block);
    if (item != nullptr) {
      pieces.push_back(fmt::format("{}- **{}** {}\n", in_list ? "" : "\n",
                                   markdown_text(item->label), markdown_text(item->text)));
      for (const std::string& line : item->details)
        pieces.push_back(fmt::format("  - {}\n", markdown_text(line)));
    } else if (const auto* table = std::get_if<Table>(&block)) {
      add_table(*table, pieces);
    } else {
      pieces.push_back(fmt::format("\n{}\n", markdown_text(std::get<std::string>(block))));
    }
    in_list = item != nullptr;
  }
  return pieces;
}

size_t size_of(const Pieces& pieces) {
  return std::accumulate(pieces.begin(), pieces.end(), size_t{0},
                         [](size_t sum, const std::string& piece) { return sum + piece.size(); });
}

// Keeps what fits in `room`, with a line that says so.
void cut(Pieces& pieces, size_t room) {
  if (size_of(pieces) <= room) return;
  constexpr size_t kRoomForNote = 100;
  size_t kept = 0;
  for (size_t used = kRoomForNote; (used += pieces[kept].size()) <= room;) ++kept;
  const auto lost = static_cast<int64_t>(pieces.size() - kept);
  pieces.resize(kept);
  if (room < kRoomForNote) return;
  pieces.push_back(fmt::format("\n*{} did not fit a comment; `--format json` has all.*\n",
                               counted(lost, "more line")));
}

std::string heading_of(const Report& report) {
  if (report.diff != nullptr) return diff_verdict(*report.diff);
  if (report.command == Command::check) return check_verdict(*report.check);
  const std::string findings = tally(findings_of(report));
  if (!report.has_verdict()) return findings + ".";
  return fmt::format("{}; memory: {}.", findings, verdict_words(*report.memory->verdict));
}

}  // namespace

std::string render_markdown(std::string_view title, const Document& document, size_t limit) {
  std::string out = fmt::format("### {}\n", markdown_text(title));
  std::vector<Pieces> sections = transformed(document, pieces_of);
  // The short sections stay whole, and leave their room to the long ones.
  std::multimap<size_t, Pieces*> by_size;
  for (Pieces& pieces : sections) by_size.emplace(size_of(pieces), &pieces);
  size_t room = limit - std::min(limit, out.size()), sharing = sections.size();
  for (const auto& [size, pieces] : by_size) {
    cut(*pieces, room / sharing--);
    room -= size_of(*pieces);
  }
  for (const Pieces& pieces : sections) out += joined(pieces, "");
  return out;
}

void write_markdown(const Report& report, const Sink& sink) {
  // Leaves room for a marker or a link that a script adds.
  constexpr size_t kMargin = 1000;
  sink(render_markdown(
      fmt::format("graphplace {}: {}", command_name(report.command), heading_of(report)),
      comment(report), kLongestComment - kMargin));
}

}  // namespace graphplace::report
