#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "options.h"

namespace graphplace::cli {

class Pipeline;

// A flag as data, so that only one file includes CLI11.
struct Flag {
  struct Count {
    std::optional<int64_t> Options::*value;
    int64_t least, most;
  };
  struct Choice {
    std::string Options::*value;
    std::string_view words;  // Separated by spaces.
  };
  using Target =
      std::variant<bool Options::*, std::string Options::*, std::optional<std::string> Options::*,
                   std::vector<std::string> Options::*, Count, Choice>;

  std::string_view names;  // Without a dash, a required argument after GRAPH.
  std::string_view value_name;
  std::string_view help;
  Target target;
};

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view examples;
  std::vector<Flag> flags;  // Beside the common ones.
  // Runs the stages that it needs, and writes any files. main() prints the pipeline's report.
  void (*run)(Pipeline&, const Options&);
};

Command audit_command();
Command inspect_command();
Command place_command();
Command explain_command();
Command variables_command();
Command shapes_command();
Command memory_command();
Command replay_command();
Command convert_command();

// Flags that several commands have.
Flag encoding_flag();
std::vector<Flag> memory_flags();
std::vector<Flag> replay_flags();

struct Invocation {
  Command command;
  Options options;
};

// Nothing if it printed the help or the version. Throws Error for bad usage.
std::optional<Invocation> parse_command_line(int argc, char** argv);

}  // namespace graphplace::cli
