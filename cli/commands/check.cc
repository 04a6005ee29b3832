#include "command.h"
#include "flag_values.h"

namespace graphplace::cli {
namespace {

report::Report run_check(Audit& audit, const Arguments& arguments) {
  refuse_standard_output("--write-baseline", arguments.output);
  if (arguments.output) audit.stages().protect_inputs_from(*arguments.output);
  report::Report report = shown_as(arguments, check_report(audit));
  if (!arguments.output) return report;
  OutputFile file(*arguments.output);
  check::write_baseline(*report.check, file.sink());
  file.commit();
  report.written.push_back(*arguments.output);
  return report;
}

}  // namespace

Command check_command() {
  std::vector<Flag> flags = {
      {"--rules", "FILE", "Severities, exceptions and rules of your own", &Options::rules},
      {"--fail-on", "SEVERITY", "error (the default), warning, note or never",
       parsed(&Options::fail_on, parse_threshold)},
      {"--baseline", "FILE", "Accept the findings in this file, so that only new ones fail",
       &Options::accepted},
      {"--write-baseline", "FILE", "Accept today's findings, and save them", &Arguments::output},
      {"--all", "", "List every finding", &Arguments::list_nodes}};
  for (const Flag& flag : memory_flags()) flags.push_back(flag);
  flags.push_back(only(time_flags(), "--gpu")[0]);
  return {.name = "check",
          .summary = "Does it pass the built-in rules, and yours?",
          .examples =
              "  graphplace check model.meta --gpus 2 --soft --batch 64 --budget GPU=16GiB\n"
              "  graphplace check model.meta --gpus 2 --soft --write-baseline accepted.json\n"
              "  graphplace check model.meta --gpus 2 --soft --rules rules.json "
              "--baseline accepted.json --fail-on warning",
          .flags = flags,
          .run = run_check};
}

}  // namespace graphplace::cli
