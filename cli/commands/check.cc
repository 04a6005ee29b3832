#include "analysis/check/baseline.h"
#include "analysis/check/rules.h"
#include "base/error.h"
#include "base/files/input_file.h"
#include "base/files/output_file.h"
#include "base/text.h"
#include "command.h"
#include "pipeline.h"

namespace graphplace::cli {
namespace {

std::optional<Severity> read_threshold(const Options& options) {
  if (options.fail_on.empty()) return Severity::error;
  const std::string& word = options.fail_on.back();
  const auto severity = parse_severity(word == "info" ? "note" : word);
  if (severity || word == "never") return severity;
  throw Error("--fail-on", "'" + word + "' is not a severity",
              suggest(word, {"error", "warning", "note", "never"}));
}

void accept_and_save(const std::string& path, check::Check& check) {
  std::move(check.findings.begin(), check.findings.end(), std::back_inserter(check.accepted));
  check.findings.clear();
  check.mended = 0;
  OutputFile file(path);
  check::write_baseline(check.accepted, [&](std::string_view text) { file.write(text); });
  file.commit();
}

void run_check(Pipeline& pipeline, const Options& options) {
  report::Report& report = pipeline.report();
  report.command = report::Command::check;
  const std::optional<Severity> fail_on = read_threshold(options);
  const check::Rules rules =
      options.rules ? check::parse_rules(read_input_file(*options.rules).view(), *options.rules)
                    : check::Rules();
  std::optional<check::Baseline> baseline;
  if (options.accepted)
    baseline.emplace(read_input_file(*options.accepted).view(), *options.accepted);
  refuse_standard_output("--write-baseline", options.output);
  if (options.output) {
    pipeline.protect_inputs_from(*options.output);
    refuse_to_overwrite(*options.output, {options.rules.value_or("")});
  }

  pipeline.apply_plan();
  const bool placed = pipeline.place();
  pipeline.find_steps();
  pipeline.infer_shapes(SIZE_MAX);
  pipeline.audit_memory(placed);
  check::Check& check = pipeline.run_rules(rules);
  check.fail_on = fail_on;
  // The findings speak for these, or a rules file has silenced them.
  for (auto* entries : {&report.diagnostics.errors, &report.diagnostics.warnings})
    std::erase_if(*entries, [](const Diagnostic& each) { return check::has_rule_for(each.code); });
  if (options.output) {
    accept_and_save(*options.output, check);
    report.written.push_back(*options.output);
  } else if (baseline) {
    baseline->apply(check);
  }
}

}  // namespace

Command check_command() {
  std::vector<Flag> flags = {
      {"--rules", "FILE", "Severities, exceptions and rules of your own", &Options::rules},
      {"--fail-on", "SEVERITY", "error (the default), warning, note or never", &Options::fail_on},
      {"--baseline", "FILE", "Accept the findings in this file, so that only new ones fail",
       &Options::accepted},
      {"--write-baseline", "FILE", "Accept today's findings, and save them", &Options::output},
      {"--all", "", "List every finding", &Options::list_nodes}};
  for (const Flag& flag : memory_flags()) flags.push_back(flag);
  flags.push_back(only(time_flags(), "--gpu")[0]);
  return {.name = "check",
          .summary = "Does it keep the built-in rules, and yours?",
          .examples =
              "  graphplace check model.meta --gpus 2 --soft --batch 64 --budget GPU=16GiB\n"
              "  graphplace check model.meta --gpus 2 --soft --write-baseline accepted.json\n"
              "  graphplace check model.meta --gpus 2 --soft --rules rules.json "
              "--baseline accepted.json --fail-on warning",
          .flags = flags,
          .run = run_check};
}

}  // namespace graphplace::cli
