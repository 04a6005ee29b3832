#include "config.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files/input_file.h"
#include "base/json/value.h"
#include "base/text.h"
#include "config_file.h"
#include "flag_values.h"
#include "revision.h"

namespace graphplace::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDefaultConfig = "graphplace.toml";

// A cluster file does, and a TF_CONFIG needs --gpus. A pipe can be read only once, so we cannot
// ask.
bool counts_its_gpus(const Input& cluster) {
  std::error_code missing;
  if (!cluster.content && !fs::is_regular_file(cluster.name, missing)) return false;
  return JsonValue::parse(read_input(cluster).view(), cluster.name).find("cluster") == nullptr;
}

// Whether the flags that rank `above` it replace this one, or would conflict with it.
bool is_overruled(const std::string& flag, const Arguments& above) {
  const auto is_given = [&](const std::string& name) { return above.given.contains(name); };
  if (is_given(flag)) return true;
  if (flag.starts_with("--old-") || flag.starts_with("--new-"))
    return is_given("--" + flag.substr(6));
  if (flag == "--top") return above.all_kernels;
  if (flag == "--all") return is_given("--top");
  if (flag == "--baseline") return above.no_replay || is_given("--write-baseline");
  if (flag == "--no-replay") return above.baseline.has_value();
  if (flag == "--gpu") return above.gpus == 0;
  if (flag == "--gpus") return above.cluster && counts_its_gpus(*above.cluster);
  return is_given(flag.starts_with("--no-") ? "--" + flag.substr(5) : "--no-" + flag.substr(2));
}

std::string path_from(const std::string& config, const Setting& setting, const std::string& text) {
  if (is_json_object(text)) return text;
  std::error_code missing;
  // The folder of a pipe, as from <(...), holds nothing of the project.
  const fs::path folder =
      fs::is_regular_file(config, missing) ? fs::path(config).parent_path() : fs::path();
  if (fs::exists(folder / text, missing)) return folder / text;
  if (names_a_revision(text)) return text;
  throw Error(setting.entry.place, fmt::format("there is no file {}", (folder / text).string()),
              fmt::format("give the path from the folder of {}", config));
}

// Gives the words of a command line that would do the same.
std::vector<std::string> apply_setting(const Setting& setting, const Flag& flag,
                                       const std::string& config, const Arguments& above,
                                       Arguments& arguments) {
  std::vector<std::string> texts = texts_of(setting, flag), words;
  if (flag.value_name == "FILE") {
    for (std::string& text : texts) text = path_from(config, setting, text);
  }
  if (setting.flag == "--cluster" && above.gpus &&
      counts_its_gpus(file_or_json(texts.at(0), setting.flag)))
    return {};
  arguments.given.insert(setting.flag);
  arguments.config_places[setting.flag] = setting.entry.place;
  for (const std::string& text : texts) {
    flag.target.store(arguments, text, setting.flag);
    const bool is_toggle = flag.target.kind == Target::Kind::toggle;
    words.push_back(setting.flag + (!is_toggle ? " " + text : text.empty() ? "=false" : ""));
  }
  return words;
}

void protect_config(const std::string& config, const std::string& output) {
  if (output == "-") return;
  for (const std::string& path : {output, output + "/report.json", output + "/report.html"})
    refuse_to_overwrite(path, {config});
}

}  // namespace

void apply_config(const Command& command, Arguments& arguments) {
  std::error_code missing;
  // A broken link is an error too: to go on without the file would drop its gates.
  if (!arguments.config && fs::exists(fs::symlink_status(kDefaultConfig, missing)))
    arguments.config = kDefaultConfig;
  if (arguments.config == "/dev/null") arguments.config.reset();
  if (!arguments.config) return;
  const std::string config = *arguments.config;
  const std::vector<Setting> settings = read_settings(config);
  if (arguments.output) protect_config(config, *arguments.output);

  std::vector<std::string> words;
  for (const bool is_in_table : {true, false}) {
    const Arguments above = arguments;
    for (const Setting& setting : settings) {
      const std::optional<Flag> flag = find_flag(command, setting.flag);
      if (!flag || setting.is_in_table() != is_in_table ||
          std::ranges::count(setting.commands, command.name) == 0 ||
          is_overruled(setting.flag, above))
        continue;
      try {
        for (std::string& word : apply_setting(setting, *flag, config, above, arguments))
          words.push_back(std::move(word));
      } catch (const Error& error) {
        throw located_in_config(error, arguments);
      }
    }
  }
  // In the file, it waits for a run that has a baseline.
  if (arguments.config_places.contains("--tolerance")) arguments.given.erase("--tolerance");
  print_note(fmt::format("read {}: {}", config,
                         words.empty() ? "nothing applies" : clipped(joined(words, " "), 400)));
}

Error located_in_config(const Error& error, const Arguments& arguments) {
  const std::string message = error.what();
  const auto found = arguments.config_places.find(message.substr(0, message.find_first_of(": ")));
  return found == arguments.config_places.end() ? error
                                                : Error(found->second, message, error.fix());
}

}  // namespace graphplace::cli
