#include <fmt/core.h>

#include "base/text.h"
#include "report/document.h"

namespace graphplace::report {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; margin: 2rem auto; max-width: 80rem; padding: 0 1rem }
p { margin: .4rem 0; white-space: pre-wrap }
div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: .6rem 0 }
th, td { border-bottom: 1px solid #8884; padding: .2rem .7rem; text-align: left; white-space: nowrap }
.number { text-align: right }
</style>
)";

std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : printable(text)) {
    if (std::string_view("&<>\"'").find(c) != std::string_view::npos) {
      out += fmt::format("&#{};", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  return out;
}

void render_table(const Table& table, std::string& out) {
  const auto cell = [&](std::string_view tag, size_t column, std::string_view text) {
    const bool is_number = table.titles[column].starts_with('>');
    out +=
        fmt::format("<{0}{1}>{2}</{0}>", tag, is_number ? " class=\"number\"" : "", escaped(text));
  };
  out += "<div><table>\n<tr>";
  for (size_t i = 0; i < table.titles.size(); ++i) {
    cell("th", i, table.titles[i].substr(table.titles[i].starts_with('>') ? 1 : 0));
  }
  for (const auto& row : table.rows) {
    out += "</tr>\n<tr>";
    for (size_t i = 0; i < row.size(); ++i) cell("td", i, row[i]);
  }
  out += "</tr>\n</table></div>\n";
}

}  // namespace

std::string render_html(const Document& document, std::string_view title) {
  std::string out = fmt::format("{0}<title>{1}</title>\n<h1>{1}</h1>\n", kHead, escaped(title));
  for (const Section& section : document) {
    if (section.blocks.empty()) continue;
    if (!section.title.empty()) out += fmt::format("<h2>{}</h2>\n", escaped(section.title));
    for (const auto& block : section.blocks) {
      if (const auto* table = std::get_if<Table>(&block)) {
        render_table(*table, out);
      } else if (const auto* item = std::get_if<Item>(&block)) {
        out += fmt::format("<p>{} {}</p>\n", escaped(item->label), escaped(item->text));
        for (const std::string& line : item->details)
          out += fmt::format("<p>  {}</p>\n", escaped(line));
      } else {
        out += fmt::format("<p>{}</p>\n", escaped(std::get<std::string>(block)));
      }
    }
  }
  return out + "</html>\n";
}

}  // namespace graphplace::report
