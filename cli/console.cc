#include "console.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

#include "base/files/interrupts.h"
#include "graphplace/error.h"
#include "report/ci/formats.h"

namespace graphplace::cli {
namespace {

// Writes until the first failure.
class Stream {
 public:
  explicit Stream(std::FILE* file) : file_(file) {}

  void write(std::string_view text) {
    if (error_ == 0 && std::fwrite(text.data(), 1, text.size(), file_) < text.size())
      error_ = errno;
  }

  void write(const report::Document& document) { write(render_text(document, takes_colour())); }

  // The cause of the failure, or 0. A reader that has seen enough, such as `head`, is none.
  int finish() {
    if (error_ == 0 && std::fflush(file_) != 0) error_ = errno;
    return error_ == EPIPE ? 0 : error_;
  }

 private:
  bool takes_colour() const {
    const char *no_colour = std::getenv("NO_COLOR"), *terminal = std::getenv("TERM");
    return isatty(fileno(file_)) != 0 && (no_colour == nullptr || *no_colour == '\0') &&
           (terminal == nullptr || std::string_view(terminal) != "dumb");
  }

  std::FILE* file_;
  int error_ = 0;
};

Stream& standard_output() {
  static Stream out(stdout);
  return out;
}

void finish_output() {
  const int error = standard_output().finish();
  if (error == 0) return;
  throw Error(
      "standard output",
      fmt::format("cannot be written ({})", error == EBADF ? "it is closed" : std::strerror(error)),
      error == EBADF ? "send it to /dev/null instead" : "send it somewhere with room");
}

void write_result(const report::Report& report, const std::string& format, Stream& out) {
  if (format == "text") return out.write(summary(report));
  const std::map<std::string_view, void (*)(const report::Report&, const report::Sink&)> writers = {
      {"json", report::write_json},   {"markdown", report::write_markdown},
      {"junit", report::write_junit}, {"sarif", report::write_sarif},
      {"csv", report::write_csv},     {"github", report::write_annotations},
      {"dot", report::write_dot}};
  writers.at(format)(report, [&](std::string_view text) { out.write(text); });
}

}  // namespace

void prepare_console() {
  // A file that we open must not take the place of a closed stream. Opened the wrong way round,
  // the stand-in fails as the closed one would.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
  handle_interrupts();
}

void write_standard_output(std::string_view bytes) { standard_output().write(bytes); }

ExitStatus print_report(const report::Report& report, const std::string& format) {
  Stream errors(stderr);
  errors.write(warnings(report));
  // These have no place for them.
  if (format == "csv" || format == "dot") errors.write(report::errors(report));
  if (!report.is_silent) write_result(report, format, standard_output());
  finish_output();
  return fails(report) ? kFinding : kNothingToReport;
}

ExitStatus print_text(std::string_view text) {
  write_standard_output(text);
  finish_output();
  return kNothingToReport;
}

void print_note(std::string_view text) {
  Stream(stderr).write(
      {{"", {report::Item{report::Item::Tone::quiet, "note:", std::string(text)}}}});
}

ExitStatus refuse(std::string_view cause, std::string_view fix) {
  const report::Item item{
      report::Item::Tone::bad, "error:", std::string(cause), {"fix: " + std::string(fix)}};
  Stream(stderr).write({{"", {item}}});
  return kCouldNotRun;
}

}  // namespace graphplace::cli
