#include "command.h"

namespace graphplace::cli {
namespace {

report::Report run_place(Audit& audit, const Arguments& arguments) {
  refuse_standard_output("-o", arguments.output);
  if (arguments.output) audit.stages().protect_inputs_from(*arguments.output);
  report::Report report =
      shown_as(arguments, arguments.requested ? requests_report(audit) : place_report(audit));
  const GraphDevices devices{*report.model, *report.requests, report.placer, report.placement};
  if (arguments.output) write_graph(graph_output(audit, arguments), &devices, report);
  return report;
}

}  // namespace

Flag encoding_flag() {
  return {"--encoding", "binary|text|json", "The encoding of the graph that is written",
          choice<Encoding>(&Arguments::encoding, "binary text json")};
}

Flag depth_flag() {
  return {"--depth", "N", "With --format dot, one box for each name scope of this depth",
          count<int64_t>(&Arguments::depth, 1, INT32_MAX)};
}

Command place_command() {
  return {
      "place",
      "Where does each node run?",
      "  graphplace place model.meta --gpus 2 --soft --nodes\n"
      "  graphplace place model.pb --plan plan.json --cluster cluster.json -o placed.pb\n"
      "  graphplace place model.pb --plan plan.json --requested --format json",
      {{"-o,--output", "FILE",
        "Write the placed graph: .json, .pbtxt, binary, .gz, or a SavedModel's folder",
        &Arguments::output},
       encoding_flag(),
       {"--requested", "", "Stop after the plan, and show each node's request",
        &Arguments::requested},
       {"--nodes", "", "List each node, with the reason for its device", &Arguments::list_nodes},
       depth_flag()},
      run_place,
      "csv dot"};
}

}  // namespace graphplace::cli
