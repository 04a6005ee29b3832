#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace graphplace::cli {

struct TomlValue {
  enum class Kind : uint8_t { string, number, boolean };

  Kind kind;
  std::string text;  // A number keeps its digits, so the release 2.20 is not 2.2.
};

// A key with its values, or a table's header.
struct TomlEntry {
  std::string place;  // "graphplace.toml:3".
  std::vector<std::string> tables;
  std::string key;
  std::vector<TomlValue> values;
  bool is_header = false, is_list = false;
};

// Reads tables of strings, decimal numbers, booleans and flat lists. For any other TOML, and for
// what is not TOML, it throws Error. A key that is set twice gives two entries.
std::vector<TomlEntry> read_toml(std::string_view text, const std::string& file);

}  // namespace graphplace::cli
