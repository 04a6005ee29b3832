#include "command.h"

namespace graphplace::cli {
namespace {

report::Report run_inspect(Audit& audit, const Arguments& arguments) {
  return shown_as(arguments, inspect_report(audit));
}

}  // namespace

Command inspect_command() {
  return {"inspect",
          "What is in this file?",
          "  graphplace inspect saved_model_dir --tags serve\n"
          "  graphplace inspect frozen.pb --all",
          {{"--all", "", "List every input, output and variable", &Arguments::list_nodes}},
          run_inspect};
}

}  // namespace graphplace::cli
