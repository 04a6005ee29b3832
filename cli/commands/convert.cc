#include "base/error.h"
#include "command.h"
#include "console.h"
#include "graph_output.h"
#include "pipeline.h"
#include "tensorflow/formats/encodings/transcode.h"

namespace graphplace::cli {
namespace {

void run_convert(Pipeline& pipeline, const Options& options) {
  report::Report& report = pipeline.report();
  report.command = report::Command::convert;
  const GraphFile& file = *report.file;
  const std::string path = options.output.value_or("");
  if (options.plan) {
    throw Error("--plan", "convert changes only the encoding",
                "write the plan's requests with `graphplace place --requested -o`");
  }
  // People convert a broken graph in order to mend it, but hand-written JSON is still at hand.
  pipeline.check_file(file.is_hand_written);

  const GraphWriter write = [&](Encoding encoding, const std::string& name, const ByteSink& sink) {
    if (encoding == Encoding::binary && !options.drop_unknown) return sink(file.encoded.view());
    std::vector<std::string> dropped;
    sink(from_wire(file.encoded.view(), {file.format.container, encoding}, name,
                   options.drop_unknown ? &dropped : nullptr));
    for (const std::string& loss : dropped) {
      report.diagnostics.warnings.push_back(
          {.code = "dropped_unknown",
           .message = "left out " + loss,
           .fix = "keep the input, or write binary protobuf without --drop-unknown"});
    }
  };
  if (path == "-" && report.diagnostics.errors.empty()) {
    report.is_silent = true;
    write(chosen_encoding(options, path), "standard output", write_standard_output);
  } else {
    write_graph_output(pipeline, options, path, write);
  }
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
        &Options::output},
       encoding_flag(),
       {"--drop-unknown", "", "Leave out what the encoding cannot hold", &Options::drop_unknown}},
      run_convert,
      ""};
}

}  // namespace graphplace::cli
