#pragma once

#include <string>

#include "command.h"
#include "graphplace/error.h"

// Fills in from graphplace.toml what the command line leaves open.
namespace graphplace::cli {

// Reads the file that --config names, or else the working folder's, and says so on standard error.
// Afterwards `arguments.config` is set only if one was read. Throws Error.
void apply_config(const Command& command, Arguments& arguments);

// With the line of the file, if it is about a flag that came from there.
Error located_in_config(const Error& error, const Arguments& arguments);

}  // namespace graphplace::cli
