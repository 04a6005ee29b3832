#pragma once

#include <string>
#include <vector>

#include "command.h"
#include "toml.h"

// What graphplace.toml may say, whichever command reads it.
namespace graphplace::cli {

// A key of the file.
struct Setting {
  TomlEntry entry;
  std::string flag;                        // "--max-batch".
  std::vector<std::string_view> commands;  // Those that it is for.

  bool is_in_table() const { return !entry.tables.empty(); }
};

// Throws Error for a fault anywhere in the file, so that one command cannot hide it from the next.
std::vector<Setting> read_settings(const std::string& path);

// The flag that has this long name, if the command takes it.
std::optional<Flag> find_flag(const Command& command, std::string_view name);

// As the command line would give it: one text for each use of the flag. Throws Error.
std::vector<std::string> texts_of(const Setting& setting, const Flag& flag);

}  // namespace graphplace::cli
