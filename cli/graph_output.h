#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/files/output_file.h"
#include "options.h"
#include "pipeline.h"
#include "tensorflow/formats/graph_writer.h"

namespace graphplace::cli {

// From --encoding, or else the output's name.
Encoding chosen_encoding(const Options& options, std::string_view name);

// Starts a file in the folder, and says so in the report.
ByteSink add_output(OutputFolder& folder, const std::string& name, report::Report& report);

// `name` is for messages.
using GraphWriter = std::function<void(Encoding, const std::string& name, const ByteSink&)>;

// Writes a graph to a file or a SavedModel's folder, unless the report has errors, and says so in
// the report.
void write_graph_output(Pipeline& pipeline, const Options& options, const std::string& path,
                        const GraphWriter& write);

}  // namespace graphplace::cli
