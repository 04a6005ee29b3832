#include "base/error.h"
#include "base/output_file.h"
#include "command.h"
#include "pipeline.h"

namespace graphplace::cli {
namespace {

void run_place(Pipeline& pipeline, const Options& options) {
  report::Report& report = pipeline.report();
  report.command = report::Command::place;
  if (options.output == "-") throw Error("-o", "standard output takes the report", "name a file");
  if (options.output) pipeline.protect_inputs_from(*options.output);
  pipeline.apply_plan();
  if (!options.requested) pipeline.place();
  if (!options.output) return;

  const std::string& path = *options.output;
  if (!report.diagnostics.errors.empty()) {
    report.diagnostics.warnings.push_back({.code = "not_written",
                                           .message = path + " was not written",
                                           .fix = "mend the errors first"});
    return;
  }
  OutputFile file(path);
  pipeline.write_graph(chosen_encoding(options, path), path,
                       [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
  report.placed_graph = path;
  report.written = {path};
}

}  // namespace

Flag encoding_flag() {
  return {"--encoding", "binary|text|json", "Of the placed graph",
          Flag::Choice{&Options::encoding, "binary text json"}};
}

Command place_command() {
  return {
      "place",
      "Where does each node run?",
      "  graphplace place model.meta --gpus 2 --soft --nodes\n"
      "  graphplace place model.pb --plan plan.json --cluster cluster.json -o placed.pb\n"
      "  graphplace place model.pb --plan plan.json --requested --format json",
      {{"-o,--output", "FILE",
        "Write the placed graph: .json, .pbtxt or else binary; .gz compresses", &Options::output},
       encoding_flag(),
       {"--requested", "", "Stop after the plan, and show each node's request",
        &Options::requested},
       {"--nodes", "", "List each node, with the reason for its device", &Options::list_nodes}},
      run_place};
}

}  // namespace graphplace::cli
