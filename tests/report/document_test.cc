#include "report/text/document.h"

#include "report/page/page.h"
#include "support/graphs.h"

namespace graphplace::test {
namespace {

using namespace report;

std::string as_html(const Section& section) {
  Html html;
  html.add_folded(section);
  return html.body();
}

TEST_CASE("tables align, and a terminal shows only the first rows") {
  const Table table{{"Name", ">Size"}, {{"caf\xc3\xa9s", "1"}, {"b", "12345"}, {"c", "2"}}, 2};
  const Document document = {{"Title", {table}}};
  CHECK(render_text(document) ==
        "  Name    Size\n"
        "  caf\xc3\xa9s      1\n"
        "  b      12345\n"
        "  and 1 more\n");
  CHECK_HAS(as_html(document[0]), "<td>c</td><td class=\"number\">2</td>");
}

TEST_CASE("names stay text") {
  const std::string name = "<b>\x1b[2J";
  const Document document = {{name, {name, Table{{"Name"}, {{name}}}}}};
  CHECK(render_text(document).find('\x1b') == std::string::npos);
  CHECK(as_html(document[0]).find("<b>") == std::string::npos);
  CHECK_HAS(as_html(document[0]), "<td>&#60;b&#62;\\x1b[2J</td>");
}

}  // namespace
}  // namespace graphplace::test
