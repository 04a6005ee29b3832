#include "command.h"

namespace graphplace::cli {
namespace {

report::Report run_variables(Audit& audit, const Arguments& arguments) {
  return shown_as(arguments, variables_report(audit));
}

}  // namespace

Command variables_command() {
  return {"variables",
          "Each variable, with totals by dtype, collection, scope and device",
          "  graphplace variables model.meta --soft\n"
          "  graphplace variables model.meta --cluster cluster.json --plan plan.json --format json",
          {{"--all", "", "List every variable and total, not only the largest",
            &Arguments::list_nodes}},
          run_variables};
}

}  // namespace graphplace::cli
