#include "base/json/value.h"
#include "base/json/writer.h"
#include "base/name_table.h"
#include "base/quantities.h"
#include "base/text.h"
#include "base/wire.h"
#include "support/graphs.h"

namespace graphplace::test {
namespace {

TEST_CASE("globs match as Python's fnmatchcase") {
  CHECK(glob_matches("*Summary", "ScalarSummary"));
  CHECK(glob_matches("a*c", "a/b/c"));
  CHECK(glob_matches("tower_[0-3]/?", "tower_2/x"));
  CHECK(glob_matches("[!a]", "b"));
  CHECK(glob_matches("a[", "a["));
  CHECK_FALSE(glob_matches("tower_[0-3]", "tower_4"));
  CHECK_FALSE(glob_matches("a", "ab"));
  CHECK_FALSE(glob_matches("*a*a*a*a*a*a*a*a*a*a*b", std::string(500, 'a')));
}

TEST_CASE("a word list matches whole words") {
  CHECK(is_one_of("Add", "AddN BiasAdd Add"));
  CHECK_FALSE(is_one_of("Add", "AddN BiasAdd"));
  CHECK_FALSE(is_one_of("AddN BiasAdd", "AddN BiasAdd"));
}

TEST_CASE("suggestions are near, or absent") {
  CHECK(nearest("scoeps", {"colocate", "scopes"}) == "scopes");
  CHECK(nearest("loss", {"tower/loss"}) == "tower/loss");
  CHECK_FALSE(nearest("zebra", {"colocate", "scopes"}));
  CHECK(nearest("Tower_1/ernell", {"tower_12/kernel", "tower_1/kernel", "tower_1"}) ==
        "tower_1/kernel");
  CHECK(nearest("abcdefghijkl", {"bacdxfhijklm"}) == "bacdxfhijklm");
  CHECK_FALSE(nearest("abcdefghijkl", {"bacdxfhiyklm"}));
}

TEST_CASE("what a terminal would obey is escaped") {
  CHECK(printable("a\x1b[31m\n") == "a\\x1b[31m\\x0a");
  CHECK(printable("\xc2\x9b \xff") == "\\xc2\\x9b \\xff");
  CHECK(printable("caf\xc3\xa9") == "caf\xc3\xa9");
}

TEST_CASE("sizes parse and print") {
  CHECK(parse_bytes("16GiB") == int64_t{16} << 30);
  CHECK(parse_bytes("1.5 gb") == 1'500'000'000);
  CHECK(parse_bytes("4096") == 4096);
  for (const char* bad : {"", "GiB", "-1GiB", "16XB", "99999999PiB", "inf"}) {
    CHECK_FALSE(parse_bytes(bad));
  }
  CHECK(format_bytes(1023) == "1023 B");
  CHECK(format_bytes((1 << 20) - 1) == "1.0 MiB");
  CHECK(format_bytes(INT64_MAX) == "8.00 EiB");
  CHECK(counted(1234567, "node") == "1,234,567 nodes");
  CHECK_FALSE(checked_product(INT64_MAX, 2));
}

TEST_CASE("the wire reader stays inside its bytes") {
  const std::string message = wire::encode_varint(1, 300) + wire::encode_bytes(2, "text");
  CHECK(wire::varint_field(message, 1) == 300);
  CHECK(wire::bytes_field(message, 2) == "text");
  CHECK_THROWS_AS(wire::bytes_field(message.substr(0, message.size() - 1), 2), Damaged);
  CHECK_THROWS_AS(wire::bytes_field(wire::bytes_header(2, UINT64_MAX), 2), Damaged);
  CHECK_THROWS_AS(wire::varint_field(std::string(11, '\xff'), 1), Damaged);
}

TEST_CASE("a name table keeps ids as it grows") {
  std::vector<std::string> names(1000);
  NameTable table;
  for (int i = 0; i < 1000; ++i) REQUIRE(table.intern(names[i] = std::to_string(i)) == i);
  CHECK(table.intern("17") == 17);
  CHECK(table.find("999") == 999);
  CHECK(table.find("1000") == NameTable::kMissing);
}

TEST_CASE("JSON values know their line and path") {
  const JsonValue root = JsonValue::parse("{\n\"a\": [\n1\n,\n{\"b\": true}]}", "f");
  CHECK(root.at("a").items()[0].place() == "f:3: a[0]");
  CHECK(root.at("a").items()[1].at("b").place() == "f:5: a[1].b");
  CHECK_HAS(refusal([&] { root.at("a").as_string(); }), "expected a string, found a list");
}

TEST_CASE("bad JSON is refused with its line") {
  const auto parsing = [](const std::string& text) {
    return refusal([&] { JsonValue::parse(text, "f"); });
  };
  CHECK_HAS(parsing("{\n\"a\": 1,\n\"a\": 2}"), "f:3: a: this key is given twice");
  CHECK_HAS(parsing("{\n\"a\" 1}"), "f:2: not valid JSON");
  CHECK_HAS(parsing("{\"a\": ["), "ends early");
  CHECK_HAS(parsing(std::string(100000, '[')), "nested too deeply");
}

TEST_CASE("written JSON escapes any bytes") {
  std::string text;
  JsonWriter json([&](std::string_view part) { text += part; });
  json.begin_object(JsonWriter::Layout::one_line);
  json.field("name", "\"\\\n\xff\xc3\xa9");
  json.field("dims", std::vector<std::optional<int>>{1, std::nullopt});
  json.end();
  CHECK(text == "{\"name\": \"\\\"\\\\\\u000a\\ufffd\xc3\xa9\", \"dims\": [1, null]}\n");
}

}  // namespace
}  // namespace graphplace::test
