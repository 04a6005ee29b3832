#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/containers.h"
#include "base/text.h"
#include "command.h"
#include "config.h"
#include "graphplace/error.h"
#include "manual.h"

namespace graphplace::cli {
namespace {

CLI::Option* add_flag(CLI::App& app, const Flag& flag, Arguments& arguments) {
  const std::string names =
      flag.names.starts_with('[') ? flag.names.substr(1, flag.names.size() - 2) : flag.names;
  const auto store = [&arguments, names, target = flag.target](const std::string& text) {
    // Usually a shell variable that is not set.
    if (text.empty() && target.kind != Target::Kind::toggle)
      throw Error(names, "the value is empty", "give one, or drop the flag");
    arguments.given.insert(names);
    target.store(arguments, text, names);
  };
  if (flag.target.kind == Target::Kind::toggle)
    return app.add_flag_function(
        names, [=](int64_t count) { store(count > 0 ? "on" : ""); }, flag.help);
  if (flag.target.kind == Target::Kind::single)
    return app.add_option_function<std::string>(names, store, flag.help)->take_last();
  const auto store_each = [=](const std::vector<std::string>& texts) {
    std::ranges::for_each(texts, store);
  };
  return app.add_option_function<std::vector<std::string>>(names, store_each, flag.help)
      ->allow_extra_args(false);
}

// What one flag means for another.
void reconcile(Arguments& arguments) {
  if (arguments.all_kernels && arguments.given.contains("--top"))
    throw Error("--top", "--all is given too", "drop one of them");
  if (arguments.given.contains("--tolerance") && !arguments.baseline)
    throw Error("--tolerance", "there is nothing to compare with", "add --baseline FILE");
  if (arguments.baseline && arguments.no_replay)
    throw Error("--baseline", "--no-replay is given too", "drop one of them");
  if (arguments.all_kernels) arguments.top = INT64_MAX;
  arguments.accept_all = arguments.given.contains("--write-baseline");
  arguments.keep_timeline = arguments.given.contains("--trace");
  arguments.gate.any |= !arguments.given.contains("--fail-on");
}

[[noreturn]] void refuse_argument(const Command& command, const std::vector<std::string>& extras) {
  const std::string help = fmt::format("see `graphplace {} --help`", command.name);
  const auto flag = std::ranges::find_if(
      extras, [](const std::string& extra) { return extra.size() > 1 && extra[0] == '-'; });
  if (flag == extras.end()) {
    throw Error(extras[0],
                fmt::format("{} takes {}, and this is an argument too many", command.name,
                            command.first.first.empty()    ? "no file"
                            : command.run_alone != nullptr ? "two sides"
                                                           : "one GRAPH"),
                help);
  }
  std::vector<std::string_view> known;
  const std::vector<Flag> flags = all_flags(command);
  known.reserve(flags.size());
  for (const Flag& each : flags) known.push_back(split(each.names, ',').back());
  const std::string name = flag->substr(0, flag->find('='));
  throw Error(name, fmt::format("{} has no such flag", command.name), suggest(name, known, help));
}

std::optional<Invocation> parse_command(const Command& command, int argc, char** argv) {
  Arguments arguments;
  CLI::App app(std::string(command.summary), fmt::format("graphplace {}", command.name));
  app.footer(fmt::format("Examples:\n{}", command.examples));
  app.get_formatter()->column_width(32);
  app.allow_extras();
  if (const auto& [name, help] = command.first; !name.empty())
    app.add_option(std::string(name), arguments.graph, std::string(help))
        ->required()
        ->option_text(" ");
  for (const Flag& flag : all_flags(command)) {
    CLI::Option* option = add_flag(app, flag, arguments);
    option->option_text(std::string(flag.value_name));
    if (flag.is_of_one_side) option->group("Options of one side");
    if (!is_argument(flag)) continue;
    option->multi_option_policy(CLI::MultiOptionPolicy::Throw)->option_text(" ");
    option->required(!flag.names.starts_with('['));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    print_text(app.help());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Error("", error.what(), fmt::format("see `graphplace {} --help`", command.name));
  }
  std::vector<std::string> extras = app.remaining();
  std::erase(extras, "--");
  if (!extras.empty()) refuse_argument(command, extras);
  apply_config(command, arguments);
  try {
    reconcile(arguments);
  } catch (const Error& error) {
    throw located_in_config(error, arguments);
  }
  return Invocation{command, std::move(arguments)};
}

}  // namespace

std::optional<Invocation> parse_command_line(int argc, char** argv) {
  const std::vector<Command> commands = all_commands();
  std::vector<std::string_view> names =
      transformed(commands, [&](const Command& command) { return command.name; });
  if (argc < 2) throw Error("", "no command is given", suggest("", names) + "; see --help");

  const std::string word = argv[1];
  for (const Command& command : commands) {
    if (word == command.name) return parse_command(command, argc - 1, argv + 1);
  }
  if (word == "--version") {
    print_text(version_text());
  } else if (is_one_of(word, "--help -h help")) {
    print_text(overview_text(commands));
  } else if (word == "--manual") {
    print_text(manual_page(commands));
  } else if (word == "--completion") {
    print_text(completion_script(commands, argc > 2 ? argv[2] : ""));
  } else {
    throw Error("", fmt::format("'{}' is not a command", word), suggest(word, names));
  }
  return std::nullopt;
}

}  // namespace graphplace::cli
