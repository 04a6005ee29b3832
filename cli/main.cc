#include <cstdlib>
#include <exception>
#include <new>

#include "command.h"
#include "config.h"
#include "console.h"
#include "graphplace/error.h"
#include "keras.h"
#include "progress_bar.h"

namespace graphplace::cli {
namespace {

ExitStatus run(const Invocation& invocation) {
  const Command& command = invocation.command;
  Arguments arguments = invocation.arguments;
  if (command.run_alone != nullptr) return command.run_alone(arguments);
  ProgressBar bar(command.name == "optimize" ? "Searching" : "Replaying");
  arguments.progress = [&](size_t done, size_t total, std::string_view next) {
    bar.show(done, total, next);
  };
  Input graph = arguments.graph;
  if (!trace_if_keras(graph, arguments)) require_keras_flags_used(arguments, false);
  Audit audit = Audit::open(graph, arguments);
  try {
    report::Report report = command.run(audit, arguments);
    report.config = arguments.config;
    bar.erase();
    // All is written and flushed. To free a graph piece by piece would only take time.
    std::_Exit(print_report(report, arguments.format));
  } catch (const Damaged& damage) {
    throw audit.stages().file().explain(damage);
  }
}

ExitStatus run_locating_errors(const Invocation& invocation) {
  try {
    return run(invocation);
  } catch (const Error& error) {
    throw located_in_config(error, invocation.arguments);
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
    return invocation ? run_locating_errors(*invocation) : print_text("");
  } catch (const graphplace::Error& error) {
    return refuse(error.what(), error.fix());
  } catch (const std::bad_alloc&) {
    return refuse("out of memory", "free some memory, or use a machine with more");
  } catch (const std::exception& error) {
    return refuse(error.what(), "if the cause is not plain from that, report it with the input");
  }
}
