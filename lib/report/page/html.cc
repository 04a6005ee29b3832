#include "report/page/page.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/quantities.h"
#include "base/text.h"

namespace graphplace::report {

std::string_view tone_name(Item::Tone tone) {
  return std::array{"bad", "caution", "good", "quiet"}[static_cast<size_t>(tone)];
}

std::string unlisted_note(size_t count) {
  return fmt::format("Not listed: {} more.", format_count(count));
}

void Html::add_text(std::string_view tag, std::string_view css_class, std::string_view text) {
  body_ += fmt::format("<{0}{1}>{2}</{0}>", tag,
                       css_class.empty() ? "" : fmt::format(" class=\"{}\"", css_class),
                       markup_text(text));
}

void Html::add_table(const Table& table) {
  body_ += "<div class=\"table\"><table>\n<tr>";
  for (size_t i = 0; i < table.titles.size(); ++i)
    add_text("th", table.is_number(i) ? "number" : "", table.title(i));
  const size_t shown = std::min(table.rows.size(), kPageRows);
  for (size_t row = 0; row < shown; ++row) {
    body_ += "</tr>\n<tr>";
    for (size_t i = 0; i < table.rows[row].size(); ++i)
      add_text("td", table.is_number(i) ? "number" : "", table.rows[row][i]);
  }
  body_ += "</tr>\n</table></div>\n";
  if (const size_t rest = table.rows_after(shown); rest > 0) add_note(unlisted_note(rest));
}

void Html::add_item(const Item& item) {
  body_ += fmt::format("<div class=\"item {}\"><p>", tone_name(item.tone));
  add_text("b", "", item.label);
  body_ += " " + markup_text(item.text) + "</p>";
  for (const std::string& line : item.details) add_text("p", "detail", line);
  body_ += "</div>\n";
}

void Html::add_blocks(const Section& section) {
  for (const auto& block : section.blocks) {
    if (const auto* table = std::get_if<Table>(&block)) {
      add_table(*table);
    } else if (const auto* item = std::get_if<Item>(&block)) {
      add_item(*item);
    } else {
      add_text("p", "", std::get<std::string>(block));
    }
  }
}

void Html::add_folded(const Section& section) {
  if (section.blocks.empty()) return;
  body_ += "<details>";
  add_text("summary", "", section.title);
  add_blocks(section);
  body_ += "</details>\n";
}

void Html::begin_panel(std::string_view id, std::string_view label, std::string_view title) {
  navigation_ += fmt::format("<a href=\"#{}\">{}</a>", id, markup_text(label));
  body_ += fmt::format("<section class=\"panel\" id=\"{}\">", id);
  add_text("h2", "", title);
}

void Html::add_view(std::string_view name) {
  body_ += fmt::format("<div data-view=\"{}\"></div>\n", name);
}

}  // namespace graphplace::report
