// Fills in page.html.
#include <fmt/core.h>

#include <map>

#include "base/text.h"
#include "report/page/audit_data.h"
#include "report/page/page_data.h"
#include "report/page/parts.h"
#include "report/palette.h"

namespace graphplace::embedded {
std::string_view page_html();
std::string_view page_css();
std::string_view page_js();
}  // namespace graphplace::embedded

namespace graphplace::report {
namespace {

std::string data_of(const Report& report) {
  std::string text;
  JsonWriter json([&](std::string_view part) { text += part; });
  json.begin_object(JsonWriter::Layout::one_line);
  report.diff != nullptr ? write_diff_data(report, json) : write_audit_data(report, json);
  json.end();
  return text;
}

std::string palette_css() {
  std::string css;
  for (size_t i = 0; i < kDeviceColours.size(); ++i)
    css += fmt::format(".device-{} {{ --fill: {} }}\n", i, kDeviceColours[i]);
  return css;
}

}  // namespace

void write_html(const Report& report, const JsonWriter::Sink& sink) {
  Html html;
  const std::string title = markup_text(report.diff != nullptr ? add_diff_page(report, html)
                                                               : add_audit_page(report, html));
  html.begin_panel("search", "Search", "Why is a node where it is?");
  html.add_view("search");
  html.end_panel();
  const std::string data = data_element(data_of(report));
  const std::string palette = palette_css();

  const std::map<std::string_view, std::string_view> slots = {
      {"title", title},      {"style", embedded::page_css()}, {"navigation", html.navigation()},
      {"body", html.body()}, {"script", embedded::page_js()}, {"data", data},
      {"palette", palette}};
  std::string_view rest = embedded::page_html();
  for (size_t start = 0; (start = rest.find("{{")) != std::string_view::npos;) {
    const size_t end = rest.find("}}", start);
    sink(rest.substr(0, start));
    sink(slots.at(rest.substr(start + 2, end - start - 2)));
    rest.remove_prefix(end + 2);
  }
  sink(rest);
}

}  // namespace graphplace::report
