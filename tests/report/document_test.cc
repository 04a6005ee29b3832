#include "report/document.h"

#include "support/graphs.h"

namespace graphplace::test {
namespace {

using namespace report;

TEST_CASE("tables align, and a terminal shows only the first rows") {
  const Table table{{"Name", ">Size"}, {{"caf\xc3\xa9s", "1"}, {"b", "12345"}, {"c", "2"}}, 2};
  const Document document = {{"Title", {table}}};
  CHECK(render_text(document) ==
        "  Name    Size\n"
        "  caf\xc3\xa9s      1\n"
        "  b      12345\n"
        "  and 1 more\n");
  CHECK_HAS(render_html(document, "page"), "<td>c</td><td class=\"number\">2</td>");
}

TEST_CASE("names stay text") {
  const std::string name = "<b>\x1b[2J";
  const Document document = {{name, {name, Table{{"Name"}, {{name}}}}}};
  CHECK(render_text(document).find('\x1b') == std::string::npos);
  CHECK(render_html(document, name).find("<b>") == std::string::npos);
  CHECK_HAS(render_html(document, name), "<td>&#60;b&#62;\\x1b[2J</td>");
}

}  // namespace
}  // namespace graphplace::test
