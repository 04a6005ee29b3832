#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "command.h"

// What the program says of itself.
namespace graphplace::cli {

// A flag that stands in place of a command.
struct ProgramFlag {
  std::string_view name;
  std::string_view choices;  // Of its value, separated by spaces.
  std::string_view help;
};

inline constexpr std::array kProgramFlags = {
    ProgramFlag{"--help", "", "List the commands; after a command, its options"},
    ProgramFlag{"--version", "", "Print the version, the catalogs and the back ends"},
    ProgramFlag{"--manual", "", "Print the manual page, for man -l -"},
    ProgramFlag{"--completion", "bash zsh", "Print the completion script of a shell"}};

std::string overview_text(const std::vector<Command>& commands);

// It loads no back end, so it says what is installed and not what works.
std::string version_text();

// In roff.
std::string manual_page(const std::vector<Command>& commands);

// Throws Error unless `shell` is "bash" or "zsh".
std::string completion_script(const std::vector<Command>& commands, std::string_view shell);

}  // namespace graphplace::cli
