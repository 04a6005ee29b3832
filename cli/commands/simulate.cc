#include <optional>

#include "base/error.h"
#include "base/files/output_file.h"
#include "command.h"
#include "pipeline.h"

namespace graphplace::cli {
namespace {

void run_simulate(Pipeline& pipeline, const Options& options) {
  report::Report& report = pipeline.report();
  report.command = report::Command::simulate;
  refuse_standard_output("--trace", options.trace);
  if (options.trace) pipeline.protect_inputs_from(*options.trace);
  pipeline.apply_plan();
  pipeline.place();
  pipeline.find_steps();
  pipeline.infer_shapes(1);
  if (!report.diagnostics.errors.empty()) return;
  pipeline.simulate(options.trace.has_value());
  if (pipeline.asks_for_verdict()) pipeline.audit_memory(true);
  if (!options.trace) return;
  OutputFile file(*options.trace);
  write_trace(report, [&](std::string_view text) { file.write(text); });
  file.commit();
  report.written.push_back(*options.trace);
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
  flags.push_back({"--trace", "FILE", "Write the timeline, for ui.perfetto.dev", &Options::trace});
  for (const Flag& flag : only(memory_flags(), "--budget --replicate --reserve --size"))
    flags.push_back(flag);
  return {"simulate", "How long would a step take on that cluster?",
          "  graphplace simulate model.meta --gpus 2 --gpu t4 --soft --batch 64 --trace step.json\n"
          "  graphplace simulate model.meta --cluster cluster.json --plan plan.json --batch 64 "
          "--replicate worker",
          flags, run_simulate};
}

}  // namespace graphplace::cli
