#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "command.h"

namespace graphplace::cli {

// Throws Error unless `shell` is "bash" or "zsh".
std::string completion_script(const std::vector<Command>& commands, std::string_view shell);

}  // namespace graphplace::cli
