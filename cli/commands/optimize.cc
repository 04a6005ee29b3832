#include "base/text.h"
#include "command.h"

namespace graphplace::cli {
namespace {

report::Report run_optimize(Audit& audit, const Arguments& arguments) {
  refuse_standard_output("-o", arguments.output);
  // Refuse what can be refused before the search, which takes a while.
  std::optional<OutputFile> file;
  if (arguments.output) {
    audit.stages().protect_inputs_from(*arguments.output);
    file.emplace(*arguments.output);
  }
  report::Report report = optimize_report(audit);
  if (!file || !report.diagnostics.errors.empty()) return report;
  file->write(report.optimum->plan.text);
  file->commit();
  report.written.push_back(report.written_plan.emplace(*arguments.output));
  return report;
}

}  // namespace

Command optimize_command() {
  constexpr int64_t kMostEffort = 100'000;
  const auto& names = optimize::kMethodNames;
  std::vector<Flag> flags = {
      {"-o,--output", "PLAN", "Where to write the plan", &Arguments::output},
      {"--seed", "N", "The same seed gives the same plan; 0 by default",
       count<int64_t>(&Options::seed, 0, INT64_MAX)},
      {"--effort", "N", "Search N times as long", count<int64_t>(&Options::effort, 1, kMostEffort)},
      {"--time-limit", "SECONDS", "Finish within this long, with the best plan so far",
       parsed(&Options::time_limit_seconds, require_seconds)},
      {"--method", "NAME", "search, or only a baseline: one-device, layers or etf",
       choice<SearchMethod>(&Options::method, joined({names.begin(), names.end()}, " "))}};
  for (const Flag& flag : time_flags()) flags.push_back(flag);
  for (const Flag& flag : memory_flags()) flags.push_back(flag);
  return {
      "optimize", "Which plan fits and is fastest?",
      "  graphplace optimize model.meta --gpus 4 --gpu t4 --batch 64 -o plan.json\n"
      "  graphplace optimize model.meta --gpus 2 --budget GPU=11GiB --batch 64 --plan pins.json "
      "-o plan.json\n"
      "  graphplace optimize model.meta --cluster cluster.json --replicate worker --batch 64 "
      "-o plan.json",
      flags, run_optimize};
}

}  // namespace graphplace::cli
