#include <fmt/core.h>

#include "analysis/diff/gate.h"
#include "base/files/output_file.h"
#include "base/text.h"
#include "command.h"
#include "diff_sides.h"
#include "graph_output.h"

namespace graphplace::cli {
namespace {

void write_reports(report::Report& report, DiffSides& sides, OutputFolder& folder) {
  const auto add = [&](const std::string& name) {
    sides.protect_inputs_from(folder.path_of(name));
    return add_output(folder, name, report);
  };
  write_json(report, add("report.json"));
  write_html(report, add("report.html"));
  folder.commit();
}

ExitStatus run_diff(const Options& options) {
  diff::Gate gate = diff::Gate::parse(options.fail_on);
  gate.has_budget = !options.budgets.empty() || options.gpu;
  refuse_standard_output("-o", options.output);
  DiffSides sides(options);
  if (gate.has_budget && sides.after().graph() == nullptr && sides.after().size() > 0)
    throw Error(options.gpu ? "--gpu" : "--budget", "the new side is no graph",
                "name its graph, or drop the flag");
  std::optional<OutputFolder> folder;
  if (options.output) {
    sides.protect_inputs_from(*options.output);
    folder.emplace(*options.output);
  }
  try {
    const diff::Diff diff = diff::compare(sides.before(), sides.after(), gate);
    report::Report report{.command = report::Command::diff,
                          .diff = &diff,
                          .diagnostics = {.warnings = sides.warnings()},
                          .list_nodes = options.list_nodes,
                          .depth = options.depth,
                          .explain_arguments = sides.explain_arguments()};
    report.diagnostics.append({.warnings = diff.warnings});
    if (folder) write_reports(report, sides, *folder);
    return print_report(report, options.format);
  } catch (const wire::Malformed& damage) {
    throw sides.explain(damage);
  }
}

}  // namespace

Command diff_command() {
  Command command{
      .name = "diff",
      .summary = "What moved, why, and what did it cost?",
      .examples =
          "  graphplace diff old.meta new.meta --gpus 2 --soft --batch 64\n"
          "  graphplace diff model.meta --gpus 2 --soft --new-plan plan.json\n"
          "  graphplace diff origin/main:model.meta model.meta --fail-on gpu-to-cpu,checkpoint\n"
          "  graphplace diff model.meta run.log --soft --tensorflow 2.14",
      .flags = {{"[NEW]", "", "The same; without it, OLD under the --new-... flags",
                 &Options::other_graph},
                {"--fail-on", "KIND,...",
                 "any (the default), move, gpu-to-cpu, checkpoint, nodes, rename, "
                 "memory=5%, memory=1GiB, traffic=..., or never",
                 &Options::fail_on},
                {"-o,--output", "DIR", "Where to write report.json and report.html",
                 &Options::output},
                {"--all", "", "List every cause, scope and device", &Options::list_nodes},
                depth_flag()},
      .formats = "csv dot",
      .run_alone = run_diff,
      .first = {"OLD", "A graph, REV:PATH in git, the JSON of place or audit, or a placement log"}};
  for (const Flag& flag : memory_flags()) command.flags.push_back(flag);
  for (const Flag& flag : time_flags()) command.flags.push_back(flag);
  for (const size_t side : {0, 1}) {
    for (Flag flag : common_flags()) {
      if (!is_one_of(flag.names, kSideFlags)) continue;
      flag.help = fmt::format("{} for the {} side", flag.names, kSideTitles[side]);
      flag.names.insert(2, fmt::format("{}-", kSideTitles[side]));
      flag.side = side;
      command.flags.push_back(flag);
    }
  }
  return command;
}

}  // namespace graphplace::cli
