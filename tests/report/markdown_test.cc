#include "base/text.h"
#include "report/ci/formats.h"
#include "support/graphs.h"

namespace graphplace::test {
namespace {

using namespace report;

TEST_CASE("Markdown keeps to any limit, and cuts the long section before the short one") {
  Table table{{"Name"}, std::vector<std::vector<std::string>>(500, {"a|b"})};
  const Document document = {{"Long", {table}}, {"Short", {"the end"}}};
  for (size_t limit = 20; limit < 6000; limit += 37) {
    const std::string text = render_markdown("title", document, limit);
    CHECK(text.size() <= limit);
    if (limit > 100) CHECK(text.ends_with("the end\n"));
    if (limit > 200 && limit < 4000) CHECK_HAS(text, "did not fit");
  }
}

TEST_CASE("clipping keeps both ends, and whole characters") {
  CHECK(clipped("abcdefgh", 8) == "abcdefgh");
  CHECK(clipped("abcdefghi", 4) == "ab...hi");
  CHECK(clipped("a\u00e9cdef\u00e9i", 4) == "a...\u00e9i");
}

}  // namespace
}  // namespace graphplace::test
