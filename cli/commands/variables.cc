#include "command.h"
#include "pipeline.h"

namespace graphplace::cli {
namespace {

void run_variables(Pipeline& pipeline, const Options&) {
  pipeline.report().command = report::Command::variables;
  pipeline.apply_plan();
  pipeline.place();
  pipeline.list_variables();
}

}  // namespace

Command variables_command() {
  return {
      "variables",
      "Each variable, with totals by dtype, collection, scope and device",
      "  graphplace variables model.meta --soft\n"
      "  graphplace variables model.meta --cluster cluster.json --plan plan.json --format json",
      {{"--all", "", "List every variable and total, not only the largest", &Options::list_nodes}},
      run_variables};
}

}  // namespace graphplace::cli
