#include "graph_output.h"

#include <filesystem>

#include "base/error.h"
#include "base/files/output_file.h"
#include "base/text.h"
#include "tensorflow/formats/model_folder.h"

namespace graphplace::cli {
namespace fs = std::filesystem;
namespace {

// A SavedModel given as a folder is written as one, unless the name is plainly a file's.
bool names_a_folder(const std::string& path, const Options& options, const GraphFile& file) {
  std::error_code missing;
  if (file.format.container != Container::saved_model) return false;
  if (fs::exists(path, missing)) return fs::is_directory(path, missing);
  return path.ends_with('/') ||
         (fs::is_directory(options.graph, missing) &&
          !is_one_of(fs::path(path).extension().string(), ".pb .pbtxt .json .gz .meta .bin .txt"));
}

std::string write_folder(Pipeline& pipeline, const Options& options, const std::string& path,
                         const GraphWriter& write) {
  OutputFolder folder(path);
  const Encoding encoding = chosen_encoding(options, "");
  ModelFolder model(*pipeline.report().file, encoding, true, folder,
                    [&](const std::string& part) { pipeline.protect_inputs_from(part); });
  const std::string& name = model.graph_name();
  write(encoding, folder.path_of(name),
        [&file = model.begin_graph()](std::string_view bytes) { file.write(bytes); });
  folder.commit();
  if (encoding == Encoding::json) {
    pipeline.report().diagnostics.warnings.push_back(
        {.code = "not_loadable",
         .message = "TensorFlow does not load " + folder.path_of(name),
         .fix = "drop --encoding, or choose text"});
  }
  return folder.path_of(name);
}

void write_file(Pipeline& pipeline, const Options& options, const std::string& path,
                const GraphWriter& write) {
  if (path.ends_with('/'))
    throw Error(path, "only a SavedModel is written as a folder", "name a file");
  OutputFile file(path);
  write(chosen_encoding(options, path), path, [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
  // TensorFlow would take an earlier graph's fingerprint for this one's.
  const fs::path fingerprint = fs::path(path).replace_filename(kFingerprintFile);
  const fs::path input_folder = fs::absolute(pipeline.report().file->model.file).parent_path();
  std::error_code missing;
  if (fs::path(path).filename() == "saved_model.pb" &&
      !fs::equivalent(fingerprint, input_folder / kFingerprintFile, missing)) {
    fs::remove(fingerprint, missing);
  }
}

}  // namespace

Encoding chosen_encoding(const Options& options, std::string_view name) {
  for (const Encoding encoding : kEncodings) {
    if (options.encoding == encoding_name(encoding)) return encoding;
  }
  return encoding_for_name(name);
}

ByteSink add_output(OutputFolder& folder, const std::string& name, report::Report& report) {
  report.written.push_back(folder.path_of(name));
  return [&file = folder.add(name)](std::string_view bytes) { file.write(bytes); };
}

void write_graph_output(Pipeline& pipeline, const Options& options, const std::string& path,
                        const GraphWriter& write) {
  report::Report& report = pipeline.report();
  pipeline.protect_inputs_from(path);
  if (!report.diagnostics.errors.empty()) {
    report.diagnostics.warnings.push_back({.code = "not_written",
                                           .message = path + " was not written",
                                           .fix = "mend the errors first"});
    return;
  }
  report.placed_graph = path;
  if (names_a_folder(path, options, *report.file)) {
    report.placed_graph = write_folder(pipeline, options, path, write);
  } else {
    write_file(pipeline, options, path, write);
  }
  report.written = {path};
  const bool stays_tfjs =
      report.command == report::Command::place && chosen_encoding(options, path) == Encoding::json;
  if (report.file->tfjs && !stays_tfjs) {
    report.diagnostics.warnings.push_back(
        {.code = "weights_elsewhere",
         .message = path + " is a GraphDef whose constants are empty: TensorFlow.js keeps their "
                           "values in other files",
         .fix =
             "to keep a model that runs, write JSON with `graphplace place`, beside those files"});
  }
}

}  // namespace graphplace::cli
