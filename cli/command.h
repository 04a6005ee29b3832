#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "console.h"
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
    std::string words;  // Separated by spaces.
  };
  using Target =
      std::variant<bool Options::*, std::string Options::*, std::optional<std::string> Options::*,
                   std::vector<std::string> Options::*, Count, Choice>;

  // Without a dash, an argument after GRAPH, which is required unless it is in brackets.
  std::string names;
  std::string_view value_name;
  std::string help;
  Target target;
  std::optional<size_t> side;  // Of Options::sides.
};

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view examples;
  std::vector<Flag> flags;  // Beside the common ones.
  // Runs the stages that it needs, and writes any files. main() prints the pipeline's report.
  void (*run)(Pipeline&, const Options&) = nullptr;
  // Beside those of every command; separated by spaces.
  std::string_view formats = "csv";
  // In place of `run`, for a command that has no single graph.
  ExitStatus (*run_alone)(const Options&) = nullptr;
  // Without it, the command takes none of the common flags either.
  std::pair<std::string_view, std::string_view> first = {
      "GRAPH", "A graph file, a SavedModel, checkpoint or log folder, or - for standard input"};
};

Command audit_command();
Command inspect_command();
Command place_command();
Command explain_command();
Command variables_command();
Command shapes_command();
Command memory_command();
Command replay_command();
Command diff_command();
Command check_command();
Command simulate_command();
Command optimize_command();
Command calibrate_command();
Command convert_command();

// Flags that several commands have.
std::vector<Flag> common_flags();
Flag depth_flag();
Flag encoding_flag();
std::vector<Flag> memory_flags();
std::vector<Flag> replay_flags();
std::vector<Flag> time_flags();
// Those of `flags` that have one of the space-separated `names`.
std::vector<Flag> only(std::vector<Flag> flags, std::string_view names);

// For a flag that names a file to write beside the report. Throws Error.
void refuse_standard_output(const std::string& flag, const std::optional<std::string>& path);

struct Invocation {
  Command command;
  Options options;
};

// Nothing if it printed the help or the version. Throws Error for bad usage.
std::optional<Invocation> parse_command_line(int argc, char** argv);

}  // namespace graphplace::cli
