#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/quantities.h"
#include "base/text.h"
#include "report/lists.h"
#include "report/text/document.h"

namespace graphplace::report {
namespace {

size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
}

void render_table(const Table& table, std::string& out) {
  const size_t shown = std::min(table.rows.size(), table.terminal_rows);
  std::vector<std::vector<std::string>> lines(1);
  for (size_t i = 0; i < table.titles.size(); ++i) lines[0].emplace_back(table.title(i));
  for (const auto& row : at_most(shown, table.rows)) lines.push_back(transformed(row, inert));
  // One very long name should not push every row off the screen.
  constexpr size_t kWidestColumn = 60;
  std::vector<size_t> widths(table.titles.size());
  for (const auto& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(width_of(line[i]), kWidestColumn));
    }
  }
  for (const auto& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], width_of(line[i])), ' ');
      out.append("  ").append(table.is_number(i) ? padding + line[i] : line[i] + padding);
    }
    out.erase(out.find_last_not_of(' ') + 1).append("\n");
  }
  if (shown < table.rows.size())
    out += "  and " + format_count(table.rows_after(shown)) + " more\n";
}

void render_item(const Item& item, bool in_colour, std::string& out) {
  constexpr std::array kColours = {"1;31", "1;33", "1;32", "1;36"};
  out += in_colour ? fmt::format("\x1b[{}m{}\x1b[0m", kColours[static_cast<size_t>(item.tone)],
                                 item.label)
                   : item.label;
  out.append(" ").append(inert(item.text)).append("\n");
  for (const std::string& line : item.details) out.append("  ").append(inert(line)).append("\n");
}

}  // namespace

std::string render_text(const Document& document, bool in_colour) {
  std::string out;
  for (const Section& section : document) {
    if (!out.empty() && !section.blocks.empty()) out += '\n';
    for (const auto& block : section.blocks) {
      if (const auto* table = std::get_if<Table>(&block)) {
        render_table(*table, out);
      } else if (const auto* item = std::get_if<Item>(&block)) {
        render_item(*item, in_colour, out);
      } else {
        out.append(inert(std::get<std::string>(block))).append("\n");
      }
    }
  }
  return out;
}

}  // namespace graphplace::report
