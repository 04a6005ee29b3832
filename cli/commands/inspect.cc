#include "command.h"
#include "pipeline.h"

namespace graphplace::cli {
namespace {

void run_inspect(Pipeline& pipeline, const Options&) {
  pipeline.report().command = report::Command::inspect;
  pipeline.take_inventory();
}

}  // namespace

Command inspect_command() {
  return {"inspect",
          "What is in this file?",
          "  graphplace inspect saved_model_dir --tags serve\n"
          "  graphplace inspect frozen.pb --all",
          {{"--all", "", "List every input, output and variable", &Options::list_nodes}},
          run_inspect};
}

}  // namespace graphplace::cli
