#include "command.h"

namespace graphplace::cli {
namespace {

report::Report run_convert(Audit& audit, const Arguments& arguments) {
  if (arguments.plan) {
    throw Error("--plan", "convert changes only the encoding",
                "write the plan's requests with `graphplace place --requested -o`");
  }
  report::Report report = convert_report(audit);
  GraphOutput output = graph_output(audit, arguments);
  if (output.path == "-") {
    output.sink = write_standard_output;
  } else {
    output.protect(output.path);
  }
  write_graph(output, nullptr, report);
  return report;
}

}  // namespace

Command convert_command() {
  return {
      "convert",
      "The same graph in another encoding",
      "  graphplace convert model.pb model.pbtxt\n"
      "  graphplace convert hand_written.json model.pb\n"
      "  graphplace convert run/events.out.tfevents.1 - --encoding json",
      {{"OUT", "",
        "A file (.json, .pbtxt or else binary; .gz compresses), a SavedModel's folder, or -",
        &Arguments::output},
       encoding_flag(),
       {"--drop-unknown", "", "Leave out what the encoding cannot hold", &Arguments::drop_unknown}},
      run_convert,
      ""};
}

}  // namespace graphplace::cli
