#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/error.h"
#include "base/quantities.h"
#include "base/text.h"
#include "command.h"
#include "command_table.h"
#include "completion.h"
#include "manual.h"

namespace graphplace::cli {
namespace {

class FlagAdder {
 public:
  FlagAdder(CLI::App& app, const Flag& flag, Options& options)
      : app_(app), names_(flag.names), help_(flag.help), options_(options) {
    if (names_.starts_with('[')) names_ = names_.substr(1, names_.size() - 2);
  }

  CLI::Option* operator()(bool Options::*value) const {
    return app_.add_flag(names_, options_.*value, help_);
  }
  CLI::Option* operator()(std::vector<std::string> Options::*value) const {
    return app_.add_option(names_, options_.*value, help_)->allow_extra_args(false);
  }
  template <class Text>
  CLI::Option* operator()(Text Options::*value) const {
    return on_text([&target = options_.*value, name = names_](const std::string& text) {
      // Usually a shell variable that is not set.
      if (text.empty()) throw Error(name, "the value is empty", "give one, or drop the flag");
      target = text;
    });
  }
  CLI::Option* operator()(const Flag::Count& count) const {
    return on_text(
        [&target = options_.*count.value, count, name = names_](const std::string& text) {
          target = parse_count(text);
          if (target >= count.least && target <= count.most) return;
          throw Error(name, fmt::format("'{}' is out of range, or not a whole number", text),
                      count.most == INT64_MAX
                          ? fmt::format("give {} or more", count.least)
                          : fmt::format("give {} to {}", count.least, format_count(count.most)));
        });
  }
  CLI::Option* operator()(const Flag::Choice& choice) const {
    return on_text(
        [&target = options_.*choice.value, choice, name = names_](const std::string& text) {
          target = text;
          if (is_one_of(text, choice.words)) return;
          throw Error(name, fmt::format("'{}' is not a choice", text),
                      suggest(text, split(choice.words, ' ')));
        });
  }

 private:
  CLI::Option* on_text(const std::function<void(const std::string&)>& take) const {
    return app_.add_option_function<std::string>(names_, take, help_)->take_last();
  }

  CLI::App& app_;
  std::string names_, help_;
  Options& options_;
};

[[noreturn]] void refuse_argument(const Command& command, const std::vector<std::string>& extras) {
  const std::string help = fmt::format("see `graphplace {} --help`", command.name);
  const auto flag = std::find_if(extras.begin(), extras.end(), [](const std::string& extra) {
    return extra.size() > 1 && extra[0] == '-';
  });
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
  Options options{.sides = std::vector<Options>(2)};
  CLI::App app(std::string(command.summary), fmt::format("graphplace {}", command.name));
  app.footer(fmt::format("Examples:\n{}", command.examples));
  app.get_formatter()->column_width(32);
  app.allow_extras();
  if (const auto& [name, help] = command.first; !name.empty())
    app.add_option(std::string(name), options.graph, std::string(help))
        ->required()
        ->option_text(" ");
  for (const Flag& flag : all_flags(command)) {
    CLI::Option* option = std::visit(
        FlagAdder(app, flag, flag.side ? options.sides[*flag.side] : options), flag.target);
    option->option_text(std::string(flag.value_name));
    if (flag.side) option->group("Options of one side");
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
  return Invocation{command, std::move(options)};
}

}  // namespace

std::optional<Invocation> parse_command_line(int argc, char** argv) {
  const std::vector<Command> commands = all_commands();
  std::vector<std::string_view> names;
  names.reserve(commands.size());
  for (const Command& command : commands) names.push_back(command.name);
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
