#pragma once

#include <vector>

#include "command.h"

// What the parser, the help, the manual page and the completions all read.
namespace graphplace::cli {

// In the order of the help.
std::vector<Command> all_commands();

inline bool takes_common_flags(const Command& command) { return !command.first.first.empty(); }

// Whether it is given by position, and not by name.
inline bool is_argument(const Flag& flag) { return !flag.names.starts_with('-'); }

Flag format_flag(const Command& command);

// The command's own, the common ones and --format.
std::vector<Flag> all_flags(const Command& command);

}  // namespace graphplace::cli
