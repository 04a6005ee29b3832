#include <filesystem>

#include "base/text.h"
#include "command.h"

namespace graphplace::cli {

void refuse_standard_output(const std::string& flag, const std::optional<std::string>& path) {
  if (path == "-") throw Error(flag, "standard output takes the report", "give a path");
}

ByteSink add_output(OutputFolder& folder, const std::string& name, report::Report& report) {
  report.written.push_back(folder.path_of(name));
  return folder.add(name).sink();
}

GraphOutput graph_output(Audit& audit, const Arguments& arguments) {
  std::error_code missing;
  return {.path = arguments.output.value_or(""),
          .encoding = arguments.encoding,
          .is_input_a_folder = std::filesystem::is_directory(arguments.graph, missing),
          .with_weights = arguments.with_weights,
          .drop_unknown = arguments.drop_unknown,
          .protect = [&audit, config = arguments.config](const std::string& path) {
            audit.stages().protect_inputs_from(path);
            if (config) refuse_to_overwrite(path, {*config});
          }};
}

void write_graph(const GraphOutput& output, const GraphDevices* devices, report::Report& report) {
  // It might replace a model and its weights.
  if (is_one_of(std::filesystem::path(output.path).extension().string(), ".keras .h5 .hdf5"))
    throw Error(output.path, "this would be a graph, and no Keras file", "end its name with .pb");
  if (!report.diagnostics.errors.empty()) {
    report.diagnostics.warnings.push_back({.code = "not_written",
                                           .message = output.path + " was not written",
                                           .fix = "fix the errors first"});
    return;
  }
  const Written written = report.file->write(output, devices);
  report.diagnostics.append({.warnings = written.warnings});
  report.is_silent = static_cast<bool>(output.sink);
  report.placed_graph = written.graph;
  report.written = {output.path};
}

}  // namespace graphplace::cli
