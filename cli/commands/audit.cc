#include <array>
#include <filesystem>

#include "base/error.h"
#include "base/files/output_file.h"
#include "command.h"
#include "graph_output.h"
#include "pipeline.h"
#include "tensorflow/formats/model_folder.h"

namespace graphplace::cli {
namespace {

// TensorFlow would load an old saved_model.pb before a new saved_model.pbtxt.
void warn_of_earlier_graphs(const OutputFolder& folder, report::Report& report) {
  for (const Container container : kContainers) {
    for (const Encoding encoding : kEncodings) {
      const std::string path = folder.path_of(placed_graph_name(container, encoding));
      if (path == report.placed_graph || !std::filesystem::exists(path)) continue;
      report.diagnostics.warnings.push_back({.code = "stale_output",
                                             .message = path + " is not from this run",
                                             .fix = "remove it, or write to a new folder"});
    }
  }
}

constexpr std::array kReports = {"report.json", "report.html"};

void write_outputs(Pipeline& pipeline, const Options& options, OutputFolder& folder,
                   ModelFolder& model, bool placed) {
  report::Report& report = pipeline.report();
  const std::string path = folder.path_of(model.graph_name());
  if (!placed) {
    report.diagnostics.warnings.push_back(
        {.code = "not_written",
         .message = path + " was not written; memory and replay were skipped",
         .fix = "mend the errors first"});
  } else {
    report.written.push_back(report.placed_graph.emplace(path));
    pipeline.write_graph(
        chosen_encoding(options, ""), path,
        [&file = model.begin_graph()](std::string_view bytes) { file.write(bytes); });
  }
  if (!placed || !options.with_weights) warn_of_earlier_graphs(folder, report);
  write_json(report, add_output(folder, kReports[0], report));
  write_html(report, add_output(folder, kReports[1], report));
  folder.commit();
  if (!placed) return;
  for (const CheckpointFile& part : model.weights())
    report.written.push_back(folder.path_of(part.name));
}

void run_audit(Pipeline& pipeline, const Options& options) {
  report::Report& report = pipeline.report();
  report.command = report::Command::audit;
  if (!options.output) throw Error("audit", "no folder for the results is given", "add -o DIR");
  refuse_standard_output("-o", options.output);
  // Refuse what can be refused before the replay, which takes a while.
  pipeline.protect_inputs_from(*options.output);
  OutputFolder folder(*options.output);
  if (options.with_weights && pipeline.checkpoint().empty()) {
    throw Error("--with-weights", "there is no checkpoint beside " + report.file->model.file,
                "drop the flag, or keep the .index and .data files or variables/ with the graph");
  }
  const auto protect = [&](const std::string& path) { pipeline.protect_inputs_from(path); };
  for (const char* name : kReports) {
    protect(folder.path_of(name));
    folder.require_plain(name);
  }
  ModelFolder model(*report.file, chosen_encoding(options, ""), options.with_weights, folder,
                    protect);

  pipeline.apply_plan();
  const bool placed = pipeline.place();
  pipeline.find_steps();
  pipeline.infer_shapes(1);
  pipeline.audit_memory(placed);
  pipeline.run_rules({});
  if (placed) pipeline.estimate_if_possible();
  if (placed && !options.no_replay) pipeline.replay();
  write_outputs(pipeline, options, folder, model, placed);
}

}  // namespace

Command audit_command() {
  std::vector<Flag> flags = {
      {"-o,--output", "DIR", "Where to write the placed graph, report.json and report.html",
       &Options::output},
      encoding_flag(),
      {"--with-weights", "", "Copy the checkpoint beside the placed graph", &Options::with_weights},
      {"--no-replay", "", "Skip the replay of kernels", &Options::no_replay},
      depth_flag()};
  for (const Flag& flag : memory_flags()) flags.push_back(flag);
  for (const Flag& flag : time_flags()) flags.push_back(flag);
  for (const Flag& flag : replay_flags()) flags.push_back(flag);
  return {
      "audit",
      "Everything at once: placement, memory and replay, written to a folder",
      "  graphplace audit model.meta --gpus 1 --soft --batch 32 -o out\n"
      "  graphplace audit model.meta --plan plan.json --cluster cluster.json --no-replay -o out",
      flags,
      run_audit,
      "csv dot"};
}

}  // namespace graphplace::cli
