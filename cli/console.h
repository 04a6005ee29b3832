#pragma once

#include <string>
#include <string_view>

#include "report/report.h"

namespace graphplace::cli {

// First of all: makes closed streams and signals safe for the outputs.
void prepare_console();

// A failure is reported by print_report or print_text, so one of them must follow.
void write_standard_output(std::string_view bytes);

enum ExitStatus : int { kNothingToReport = 0, kFinding = 1, kCouldNotRun = 2 };

// The warnings to standard error, and the result to standard output. Throws Error.
ExitStatus print_report(const report::Report& report, const std::string& format);

// To standard output. Throws Error.
ExitStatus print_text(std::string_view text);

// One line, to standard error.
void print_note(std::string_view text);

ExitStatus refuse(std::string_view cause, std::string_view fix);

}  // namespace graphplace::cli
