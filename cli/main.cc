#include <cstdio>
#include <exception>
#include <new>
#include <string_view>

#include "base/error.h"
#include "base/text.h"
#include "command.h"
#include "pipeline.h"

namespace graphplace::cli {
namespace {

enum ExitStatus : int { kNothingToReport = 0, kFinding = 1, kCouldNotRun = 2 };

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

ExitStatus run(const Invocation& invocation) {
  const Options& options = invocation.options;
  Pipeline pipeline(options);
  try {
    invocation.command.run(pipeline, options);
    const report::Report& result = pipeline.report();
    std::fputs(render_text(report::warnings(result)).c_str(), stderr);
    if (!result.is_silent)
      options.format == "json" ? write_json(result, print) : print(render_text(summary(result)));
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw Error("standard output", "cannot be written", "send it somewhere with room");
    }
    return result.diagnostics.errors.empty() ? kNothingToReport : kFinding;
  } catch (const wire::Malformed& damage) {
    throw pipeline.report().file->explain(damage);
  }
}

ExitStatus refuse(std::string_view cause, std::string_view fix) {
  std::fprintf(stderr, "error: %s\n  fix: %s\n", printable(cause).c_str(), printable(fix).c_str());
  return kCouldNotRun;
}

}  // namespace
}  // namespace graphplace::cli

int main(int argc, char** argv) {
  using namespace graphplace::cli;
  try {
    const auto invocation = parse_command_line(argc, argv);
    return invocation ? run(*invocation) : kNothingToReport;
  } catch (const graphplace::Error& error) {
    return refuse(error.what(), error.fix());
  } catch (const std::bad_alloc&) {
    return refuse("out of memory", "free some memory, or use a machine with more");
  } catch (const std::exception& error) {
    return refuse(error.what(), "if the cause is not plain from that, report it with the input");
  }
}
