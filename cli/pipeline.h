#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/typed_graph.h"
#include "formats/checkpoint_files.h"
#include "formats/graph_file.h"
#include "formats/graph_writer.h"
#include "options.h"
#include "report/report.h"

namespace graphplace::cli {

// The stages, run as the options say. Each keeps its result here, and adds it to the report.
// A command calls those that it needs, once each, in the order below.
class Pipeline {
 public:
  // Reads the plan and cluster at once, so that every command refuses the same bad input.
  Pipeline(const Options& options, const GraphFile& file);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  void apply_plan();
  // Whether every node has a device.
  bool place();
  void find_steps();
  // Reviews the shapes of the first `steps` steps; the whole graph if none were found.
  void infer_shapes(size_t steps);
  void audit_memory();
  void replay();

  // Writes the graph with its devices, or if it has not been placed its requests.
  void write_graph(Encoding encoding, const std::string& path, const ByteSink& sink) const;

  // The weights beside the graph, listed when first asked for.
  const std::vector<CheckpointFile>& checkpoint();

  // Throws Error if `path` is an input or its checkpoint, or lies inside an input.
  void protect_inputs_from(const std::string& path);

  report::Report& report() { return report_; }

 private:
  const Options& options_;
  const GraphFile& file_;
  Catalog catalog_;
  TypedGraph typed_;
  Plan plan_;
  std::optional<Cluster> cluster_;
  InputShapes input_shapes_;
  std::optional<std::vector<CheckpointFile>> checkpoint_;

  Requests requests_;
  std::optional<PlacerInput> placer_input_;
  Placement placement_;
  std::vector<Step> steps_;
  Shapes shapes_;
  ShapedGraph shaped_{typed_, shapes_};
  MemoryAudit memory_;
  replay::Replay replay_;
  report::Report report_;
};

// From --encoding, or else the output's name.
Encoding chosen_encoding(const Options& options, std::string_view name);

}  // namespace graphplace::cli
