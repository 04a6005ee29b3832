#include <algorithm>
#include <optional>

#include "analysis/memory/findings.h"
#include "base/error.h"
#include "base/files/output_file.h"
#include "base/text.h"
#include "command.h"
#include "pipeline.h"
#include "progress_bar.h"
#include "replay/common/stopwatch.h"

namespace graphplace::cli {
namespace {

const optimize::Optimum& search(Pipeline& pipeline, const Options& options,
                                const replay::Stopwatch& watch) {
  const auto& names = optimize::kMethodNames;
  optimize::Settings settings{
      static_cast<optimize::Method>(std::find(names.begin(), names.end(), options.method) -
                                    names.begin()),
      static_cast<uint64_t>(options.seed.value_or(0)), options.effort.value_or(1)};
  if (options.time_limit) {
    settings.is_out_of_time = [&watch,
                               limit = require_seconds(*options.time_limit, "--time-limit")] {
      return watch.seconds() > limit;
    };
  }
  const ProgressBar bar("Searching");
  settings.progress = [&](double done, std::optional<double> best) {
    bar.show(static_cast<size_t>(100 * done), 100,
             best ? "best " + format_seconds(*best) : "nothing fits yet");
  };
  return pipeline.optimize(settings);
}

void run_optimize(Pipeline& pipeline, const Options& options) {
  const replay::Stopwatch watch;
  report::Report& report = pipeline.report();
  report.command = report::Command::optimize;
  refuse_standard_output("-o", options.output);
  // Refuse what can be refused before the search, which takes a while.
  std::optional<OutputFile> file;
  if (options.output) {
    pipeline.protect_inputs_from(*options.output);
    file.emplace(*options.output);
  }
  pipeline.find_steps();
  pipeline.infer_shapes(SIZE_MAX);
  const optimize::Optimum& optimum = search(pipeline, options, watch);

  // What is shown is what the other commands say of the plan.
  pipeline.apply_plan();
  const bool placed = pipeline.place();
  pipeline.audit_memory(placed);
  if (placed) pipeline.simulate(false);
  if (optimum.shortfall) {
    std::erase_if(report.diagnostics.errors,
                  [](const Diagnostic& error) { return error.code == "does_not_fit"; });
  }
  std::erase_if(report.diagnostics.warnings, [&](const Diagnostic& warning) {
    return warning.code == "ps_imbalance" && !optimum.proposals.empty();
  });
  report.diagnostics.append(optimum.diagnostics);
  // Work of unknown size looks free, so the search would have put it anywhere.
  if (placed && !report.memory->verdict && !optimum.found.peak.most) {
    report.diagnostics.errors.push_back(
        {.code = "unknown_sizes",
         .message = "cannot choose a placement, as the sizes of some tensors are unknown",
         .fix = "add " + joined(settling_flags(report.memory->unknowns), " ")});
  }
  if (!file || !report.diagnostics.errors.empty()) return;
  file->write(optimum.plan.text);
  file->commit();
  report.written.push_back(report.written_plan.emplace(*options.output));
}

}  // namespace

Command optimize_command() {
  constexpr int64_t kMostEffort = 100'000;
  const auto& names = optimize::kMethodNames;
  std::vector<Flag> flags = {
      {"-o,--output", "PLAN", "Where to write the plan", &Options::output},
      {"--seed", "N", "The same seed gives the same plan; 0 by default",
       Flag::Count{&Options::seed, 0, INT64_MAX}},
      {"--effort", "N", "Search N times as long", Flag::Count{&Options::effort, 1, kMostEffort}},
      {"--time-limit", "SECONDS", "Stop searching by then, with the best so far",
       &Options::time_limit},
      {"--method", "NAME", "search, or only a baseline: one-device, layers or etf",
       Flag::Choice{&Options::method, joined({names.begin(), names.end()}, " ")}}};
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
