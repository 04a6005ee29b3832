#include "config_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/containers.h"
#include "base/files/input_file.h"
#include "base/text.h"
#include "graphplace/error.h"

namespace graphplace::cli {
namespace {

// These mean one thing to one command, and something else to another.
constexpr std::string_view kAmbiguousFlags = "--fail-on --baseline --all --time-limit";

std::string_view long_name(const Flag& flag) { return split(flag.names, ',').back(); }

std::string flag_of_key(std::string key) {
  std::ranges::replace(key, '_', '-');
  return "--" + key;
}

// Tried out, so that a flag added later cannot be forgotten.
bool names_an_output(const Flag& flag) {
  Arguments probe;
  try {
    flag.target.store(probe, "probe", flag.names);
  } catch (const Error&) {
    return false;
  }
  return probe.output.has_value();
}

// "[check] or [diff]".
std::string tables_of(const std::vector<std::string_view>& commands) {
  return joined(transformed(commands, [](auto name) { return fmt::format("[{}]", name); }), " or ");
}

bool takes_commas(const Flag& flag) { return flag.value_name.find(',') != std::string_view::npos; }

std::string fix_for_list(std::string_view name) {
  for (const Command& command : all_commands()) {
    if (const auto flag = find_flag(command, name); flag && takes_commas(*flag))
      return fmt::format("give one, and put the list under [{}]", command.name);
  }
  return "give one";
}

class SettingChecker {
 public:
  SettingChecker() {
    for (const Command& command : all_commands()) {
      names_.push_back(command.name);
      flags_[command.name] = all_flags(command);
    }
  }

  void check_tables(const TomlEntry& entry) const {
    if (entry.tables.empty() || (entry.tables.size() == 1 && flags_.contains(entry.tables[0])))
      return;
    const std::string table = joined(entry.tables, ".");
    throw Error(entry.place, fmt::format("the table '{}' is not a command", clipped(table)),
                suggest(table, names_, "put keys before any table, or under one such as [check]"));
  }

  Setting checked(const TomlEntry& entry) const {
    Setting setting{entry, flag_of_key(entry.key)};
    refuse_forbidden(setting);
    const std::vector<std::string_view> takers = takers_of(setting.flag);
    std::vector<std::string_view> accepting;
    std::vector<Error> refusals;
    for (const std::string_view command : takers) {
      if (setting.is_in_table() && command != entry.tables[0]) continue;
      setting.commands.push_back(command);
      try {
        try_value(setting, *flag_of(command, setting.flag));
        accepting.push_back(command);
      } catch (const Error& error) {
        refusals.push_back(error);
      }
    }
    if (setting.commands.empty()) refuse_unknown(setting, takers);
    const bool is_ambiguous = !setting.is_in_table() && is_one_of(setting.flag, kAmbiguousFlags);
    // The value may tell: "warning" can only be for check.
    if (is_ambiguous && accepting.size() == 1) {
      setting.commands = accepting;
    } else if (is_ambiguous) {
      throw Error(entry.place,
                  fmt::format("'{}' differs between commands, and {}", entry.key,
                              accepting.empty() ? "none takes this value"
                                                : "this does not say which is meant"),
                  "put it under " + tables_of(takers));
    }
    if (accepting.empty()) throw Error(refusals.at(0));
    // It refuses a plan, and one set of flags must serve every command.
    if (setting.flag == "--plan" && !setting.is_in_table()) std::erase(setting.commands, "convert");
    return setting;
  }

 private:
  const Flag* flag_of(std::string_view command, std::string_view name) const {
    const std::vector<Flag>& flags = flags_.at(command);
    const auto found = std::ranges::find(flags, name, long_name);
    return found == flags.end() ? nullptr : &*found;
  }

  std::vector<std::string_view> takers_of(std::string_view name) const {
    std::vector<std::string_view> takers = names_;
    std::erase_if(takers, [&](auto command) { return flag_of(command, name) == nullptr; });
    return takers;
  }

  // Whoever can edit this file must not get to write files or run code with it.
  void refuse_forbidden(const Setting& setting) const {
    const auto refuse_as = [&](std::string_view what) {
      throw Error(setting.entry.place,
                  fmt::format("'{}' names {}, which this file cannot do", setting.entry.key, what),
                  "remove the key, and give it on the command line");
    };
    if (setting.flag == "--import") refuse_as("a module to run");
    if (setting.flag == "--config") refuse_as("another file of options");
    if (is_one_of(setting.entry.key, "o out OUT")) refuse_as("an output");
    if (is_one_of(setting.entry.key, "graph GRAPH model node NODE old OLD new NEW"))
      refuse_as("an argument of the command");
    for (const std::string_view command : takers_of(setting.flag)) {
      if (names_an_output(*flag_of(command, setting.flag))) refuse_as("an output");
    }
  }

  [[noreturn]] void refuse_unknown(const Setting& setting,
                                   const std::vector<std::string_view>& takers) const {
    const TomlEntry& entry = setting.entry;
    if (!takers.empty()) {
      throw Error(entry.place, fmt::format("{} has no flag '{}'", entry.tables[0], entry.key),
                  "move it above the first table, or under " + tables_of(takers));
    }
    std::vector<std::string_view> keys;
    for (const auto& [command, flags] : flags_) {
      if (setting.is_in_table() && command != entry.tables[0]) continue;
      for (const Flag& flag : flags) {
        if (!is_argument(flag)) keys.push_back(long_name(flag).substr(2));
      }
    }
    const size_t start = std::min(setting.flag.find_first_not_of('-'), setting.flag.size());
    throw Error(entry.place, fmt::format("unknown key '{}'", clipped(entry.key)),
                suggest(setting.flag.substr(start), keys,
                        "a key is a flag without its dashes; see `graphplace COMMAND --help`"));
  }

  static void try_value(const Setting& setting, const Flag& flag) {
    Arguments scratch;
    const std::vector<std::string> texts = texts_of(setting, flag);
    try {
      for (const std::string& text : texts) flag.target.store(scratch, text, setting.flag);
      for (const auto& side : scratch.sides) {
        for (const auto& apply : side) apply(scratch);
      }
    } catch (const Error& error) {
      throw Error(setting.entry.place, error.what(), error.fix());
    }
  }

  std::vector<std::string_view> names_;
  std::map<std::string_view, std::vector<Flag>> flags_;
};

}  // namespace

std::vector<Setting> read_settings(const std::string& path) {
  const SettingChecker checker;
  std::vector<Setting> settings;
  for (const TomlEntry& entry : read_toml(read_input_file(path).view(), path)) {
    checker.check_tables(entry);
    if (entry.is_header) continue;
    Setting setting = checker.checked(entry);
    for (const Setting& earlier : settings) {
      if (earlier.flag != setting.flag || earlier.entry.tables != entry.tables) continue;
      throw Error(entry.place,
                  fmt::format("'{}' is set already, at {}", entry.key, earlier.entry.place),
                  R"(keep one; several values go in a list, as in ["a", "b"])");
    }
    settings.push_back(std::move(setting));
  }
  return settings;
}

std::optional<Flag> find_flag(const Command& command, std::string_view name) {
  const std::vector<Flag> flags = all_flags(command);
  const auto found = std::ranges::find(flags, name, long_name);
  return found == flags.end() ? std::nullopt : std::optional(*found);
}

std::vector<std::string> texts_of(const Setting& setting, const Flag& flag) {
  const TomlEntry& entry = setting.entry;
  const auto fail = [&](std::string_view cause, const std::string& fix) {
    throw Error(entry.place, fmt::format("'{}' {}", entry.key, cause), fix);
  };
  const auto is_boolean = [](const TomlValue& value) {
    return value.kind == TomlValue::Kind::boolean;
  };
  if (flag.target.kind == Target::Kind::toggle) {
    if (entry.is_list || !is_boolean(entry.values.at(0)))
      fail("is either on or off", "write true or false, without quotes");
    return {entry.values[0].text == "true" ? "on" : ""};
  }
  if (std::ranges::any_of(entry.values, is_boolean))
    fail("takes a value, not true or false", fmt::format("give {}", flag.value_name));
  std::vector<std::string> texts = transformed(entry.values, &TomlValue::text);
  if (std::ranges::count(texts, "") > 0) fail("has an empty value", "give one, or remove it");
  // That would leave diff with no gate at all.
  if (texts.empty() && setting.flag == "--fail-on") fail("is empty", "name a condition, or never");
  if (!entry.is_list || flag.target.kind == Target::Kind::repeated) return texts;
  if (takes_commas(flag)) return texts.empty() ? texts : std::vector{joined(texts, ",")};
  if (texts.size() != 1) fail("takes one value here, not a list", fix_for_list(setting.flag));
  return texts;
}

}  // namespace graphplace::cli
