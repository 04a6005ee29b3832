#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/check/rules.h"
#include "base/json/value.h"
#include "options.h"
#include "replay_flags.h"
#include "report/report.h"
#include "tensorflow/catalog/typed_graph.h"
#include "tensorflow/deploy/rewrite.h"
#include "tensorflow/formats/checkpoint_files.h"
#include "tensorflow/formats/graph_file.h"
#include "tensorflow/formats/graph_writer.h"

namespace graphplace::cli {

// A graph that has been fetched already. `file` is for messages.
struct GraphContent {
  Bytes bytes;
  std::string file;
};

// The stages, run as the options say. Each keeps its result here, and adds it to the report.
// A command calls those that it needs, once each, in the order below.
class Pipeline {
 public:
  // Reads every input at once, so that every command refuses the same bad input.
  explicit Pipeline(const Options& options, const std::optional<GraphContent>& graph = {});
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  // These two see the file as it is. The rest see it with its functions inlined.
  // Checks each node against its op; a fault is an error if `is_strict`, and else a warning.
  void check_file(bool is_strict);
  void take_inventory();

  // In place of the one that would be assumed.
  void use_cluster(const Cluster& cluster) { cluster_ = cluster; }
  void apply_plan();
  // Whether the graph is sound, and every node has a device.
  bool place();
  // For a command that can do without: what keeps it from being placed is only a warning.
  void place_if_possible();
  void explain();
  void list_variables();
  void find_steps();
  // Before any other stage, so that a shape may hold B though no --batch is given.
  void expect_batch_search();
  // For --gpu: the largest batch on each card. The later stages judge by the smallest card, and
  // unless --batch is given take its batch.
  void choose_cards(bool is_placed);
  // Unless --batch is given, the later stages take the batch that this finds.
  void find_max_batch();
  // Reviews the shapes of the first `steps` steps; the whole graph if none were found.
  void infer_shapes(size_t steps);
  // Of a graph that could not be placed, it only checks the flags.
  void audit_memory(bool is_placed);
  bool asks_for_verdict();
  void judge_cards();
  void simulate(bool with_timeline);
  // For a command that has other things to say: what stops the simulation is only a warning.
  void estimate_if_possible();
  check::Check& run_rules(const check::Rules& rules);
  void replay();

  // After infer_shapes(), and in place of the stages before it: they can then run with the plan
  // that this finds.
  const optimize::Optimum& optimize(const optimize::Settings& settings);

  // Runs the stages that a diff needs.
  diff::Side side();

  // Writes the graph with its devices, or if it has not been placed its requests.
  void write_graph(Encoding encoding, const std::string& path, const ByteSink& sink);

  // The weights beside the graph, listed when first asked for.
  const std::vector<CheckpointFile>& checkpoint();

  // Throws Error if `path` is an input or its checkpoint, or lies inside an input.
  void protect_inputs_from(const std::string& path);

  report::Report& report() { return report_; }

 private:
  // Lowers, rewrites and types the graph when first asked.
  const TypedGraph& typed();
  // What the placed graph is written from.
  const GraphFile& final_file() const { return rewritten_ ? rewritten_->file : file_; }
  // The same, with the calls opened that are placed whole.
  const TypedGraph& opened();
  // Parsed when first asked for, and again if the batch has changed.
  const InputShapes& input_shapes();
  MemoryQuestion memory_question();
  void assume_cluster(const Requests& requests);
  const HardwareBook& hardware();
  void estimate(bool is_strict, bool with_timeline);
  // Completed from the hardware profiles when first asked for, once there is a cluster.
  const CapacityFlags& capacity_flags();
  void propose_partitions();

  const Options& options_;
  Catalog catalog_;
  GraphFile file_;
  std::optional<JsonValue> plan_source_;
  Plan plan_;
  std::optional<Cluster> cluster_;
  ReplayFlags replay_flags_;
  std::optional<MeasuredTimes> measured_;
  MemoryFlags memory_flags_;
  bool has_read_profiles_ = false;
  std::optional<HardwareBook> hardware_;
  std::optional<std::vector<CheckpointFile>> checkpoint_;

  Inventory inventory_;
  std::optional<Model> lowered_;
  std::optional<Rewritten> rewritten_;
  std::optional<TypedGraph> typed_;
  std::optional<Model> opened_model_;
  std::optional<TypedGraph> opened_;
  bool has_tried_opening_ = false;
  ShapeFlags shape_flags_;
  std::optional<InputShapes> input_shapes_;
  Requests requests_;
  std::optional<PlacerInput> placer_input_;
  Placement placement_;
  Explanation explanation_;
  std::vector<Step> steps_;
  Shapes shapes_;
  std::optional<ShapedGraph> shaped_;
  std::vector<Variable> variables_;
  MemoryAudit memory_;
  std::optional<Machine> machine_;
  StepEstimate estimate_;
  optimize::Optimum optimum_;
  check::Check check_;
  replay::Replay replay_;
  report::Report report_;
};

}  // namespace graphplace::cli
