#include "command.h"

namespace graphplace::cli {
namespace {

report::Report run_simulate(Audit& audit, const Arguments& arguments) {
  refuse_standard_output("--trace", arguments.output);
  if (arguments.output) audit.stages().protect_inputs_from(*arguments.output);
  report::Report report = simulate_report(audit);
  if (!arguments.output || report.estimate == nullptr) return report;
  OutputFile file(*arguments.output);
  write_trace(report, file.sink());
  file.commit();
  report.written.push_back(*arguments.output);
  return report;
}

}  // namespace

std::vector<Flag> time_flags() {
  return {{"--gpu", "CARD", "The card of every GPU, such as t4 or h100: its capacity and its speed",
           &Options::gpu},
          {"--profile", "FILE", "Measured times: the JSON of replay, or a RunMetadata",
           &Options::profile}};
}

Command simulate_command() {
  std::vector<Flag> flags = time_flags();
  flags.push_back(
      {"--trace", "FILE", "Write the timeline, for ui.perfetto.dev", &Arguments::output});
  for (const Flag& flag : only(memory_flags(), "--budget --replicate --reserve --size"))
    flags.push_back(flag);
  return {"simulate", "How long would a step take on that cluster?",
          "  graphplace simulate model.meta --gpus 2 --gpu t4 --soft --batch 64 --trace step.json\n"
          "  graphplace simulate model.meta --cluster cluster.json --plan plan.json --batch 64 "
          "--replicate worker",
          flags, run_simulate};
}

}  // namespace graphplace::cli
