#include <cstdlib>
#include <exception>
#include <new>

#include "base/error.h"
#include "command.h"
#include "console.h"
#include "pipeline.h"

namespace graphplace::cli {
namespace {

ExitStatus run(const Invocation& invocation) {
  const Options& options = invocation.options;
  if (invocation.command.run_alone != nullptr) return invocation.command.run_alone(options);
  Pipeline pipeline(options);
  try {
    invocation.command.run(pipeline, options);
    // All is written and flushed. To free a graph piece by piece would only take time.
    std::_Exit(print_report(pipeline.report(), options.format));
  } catch (const wire::Malformed& damage) {
    throw pipeline.report().file->explain(damage);
  }
}

}  // namespace
}  // namespace graphplace::cli

int main(int argc, char** argv) {
  using namespace graphplace::cli;
  prepare_console();
  try {
    const auto invocation = parse_command_line(argc, argv);
    // Help has been printed, but not yet flushed.
    return invocation ? run(*invocation) : print_text("");
  } catch (const graphplace::Error& error) {
    return refuse(error.what(), error.fix());
  } catch (const std::bad_alloc&) {
    return refuse("out of memory", "free some memory, or use a machine with more");
  } catch (const std::exception& error) {
    return refuse(error.what(), "if the cause is not plain from that, report it with the input");
  }
}
