#pragma once

#include "analysis/check/baseline.h"
#include "analysis/check/rules.h"
#include "analysis/cost/measured_times.h"
#include "analysis/layers/layers.h"
#include "analysis/optimize/remedies.h"
#include "audit/loaded_graph.h"
#include "replay/baseline.h"
#include "replay/common/stopwatch.h"
#include "report/report.h"

namespace graphplace {

// The content of a graph, unpacked, and what messages call it.
struct GraphContent {
  Bytes bytes;
  std::string file;
};

// Throws Error.
GraphContent read_graph(const Input& graph);
// The one that reads such content.
const Framework& framework_for(const GraphContent& graph);

// What an Audit knows, in the library's own types. Each method runs the stages before it, keeps its
// result, and throws Error or Damaged. Diagnostics stay with the stage that found them.
class Stages {
 public:
  // Reads every input at once, so that every question refuses the same bad input. `path` is the
  // graph as the user named it.
  Stages(const Framework& framework, const GraphContent& content, std::string path,
         Options options);
  // The same graph and cluster under a plan that rewrites the graph no further.
  Stages(Stages& other, Plan plan);

  const Options& options() const { return options_; }
  const std::string& path() const { return path_; }
  LoadedGraph& graph() { return *graph_; }
  const ModelFile& file() const { return graph_->file(); }
  Framework::Traits traits() const { return file().model().graph.framework().traits(); }
  const Plan& plan() const { return own_plan_ ? *own_plan_ : graph_->plan(); }
  // In place of the one that would be assumed, before any stage has run.
  void use_cluster(const Cluster& cluster);
  // Has memory() keep each device's History. Before any stage has run.
  void keep_history() { keeps_history_ = true; }
  // Throws Error if `output` is an input, or lies inside one.
  void protect_inputs_from(const std::string& output);

  const Inventory& inventory();

  const Requests& requests();
  const Cluster& cluster();
  // A warning, if no cluster is given.
  Diagnostics cluster_diagnostics();
  const PlacerInput& placer_input();
  const Placement& placement();
  // Of the plan, the cluster and the placer, with remedies.
  const Diagnostics& placement_diagnostics();
  // Whether the graph is sound, and every node has a device.
  bool is_placed();
  const Explanation& explain(const std::string& node, const std::optional<DeviceSpec>& to);

  const ShapedGraph& shaped();
  // The nodes of the main step or of every step, with the results of calls that were inlined.
  std::vector<bool> nodes_of(bool every_step);
  const PlacedGraph& placed();
  const std::vector<Variable>& variables();

  bool asks_for_verdict();
  // Null if the graph is not placed.
  const MemoryAudit* memory();
  // Its own, and with a verdict or `is_shown` a warning if no step trains.
  Diagnostics memory_diagnostics(bool is_shown = false);
  // Of the step that fares worst. Null if the graph is not placed.
  const Layers* layers();
  const std::optional<MaxBatch>& max_batch() { return sizing().max_batch; }
  const std::optional<MaxSequence>& max_sequence() { return sizing().max_sequence; }
  std::vector<CardFit> cards();
  // The profiles that --gpu names, or else the cluster's jobs.
  std::vector<std::string> given_cards();
  // Whatever the budgets are. None if the cluster has no GPU.
  std::vector<CardFit> shipped_cards();
  // As far as the largest of those. The graph must be placed.
  const BatchCurve& batch_curve();
  const optimize::MemoryRemedies& remedies();
  MemoryQuestion memory_question() { return question_with(sizing().memory); }

  // Of the graph, its placement, the shapes of every step, and its memory.
  const Diagnostics& diagnostics();
  const check::Check& check();

  // Throws Error if the cluster names a GPU that has no profile. The estimate would assume one.
  void require_known_hardware();
  const StepEstimate& estimate();
  // For a question that can do without: what stops the simulation is only a warning.
  const StepEstimate* estimate_if_possible(Diagnostics& diagnostics);

  // It does without the devices of nodes that cannot be placed.
  const replay::Replay& replay();

  const optimize::Optimum& optimum();
  // Under the plan that the search found.
  Stages& optimized();

 private:
  // The batch and the capacities, once the search for the largest batch has settled them.
  struct Sizing {
    ShapeOptions inputs;
    MemoryOptions memory;
    std::vector<CardFit> cards;
    std::optional<MaxBatch> max_batch;
    std::optional<MaxSequence> max_sequence;
  };

  bool has_traced_cluster() const;
  const HardwareProfiles& hardware();
  const Sizing& sizing();
  InputShapes shapes_given();
  void choose_cards(Sizing& sizing);
  MemoryQuestion question_with(const MemoryOptions& memory);
  optimize::Problem problem();

  replay::Stopwatch since_opened_;
  double opening_seconds_ = 0;  // They count against the search's time limit.
  Options options_;
  std::string path_;
  std::shared_ptr<LoadedGraph> graph_;
  std::optional<Plan> own_plan_;
  std::optional<Cluster> given_cluster_;
  std::optional<replay::Baseline> baseline_;
  std::optional<MeasuredTimes> measured_;
  check::Rules rules_;
  std::optional<check::Baseline> accepted_;
  bool keeps_history_ = false;

  Lazy<std::vector<std::string>> input_paths_;
  Lazy<Inventory> inventory_;
  Lazy<Requests> requests_;
  Lazy<Cluster> assumed_cluster_;
  Lazy<PlacerInput> placer_input_;
  Lazy<Placement> placement_;
  Lazy<Diagnostics> placement_diagnostics_, diagnostics_;
  std::deque<Explanation> explanations_;
  Lazy<HardwareProfiles> hardware_;
  Lazy<Sizing> sizing_;
  Lazy<Shapes> shapes_;
  Lazy<ShapedGraph> shaped_;
  Lazy<PlacedGraph> placed_;
  Lazy<std::vector<Variable>> variables_;
  Lazy<MemoryAudit> memory_;
  Lazy<Layers> layers_;
  Lazy<BatchCurve> batch_curve_;
  Lazy<optimize::MemoryRemedies> remedies_;
  Lazy<check::Check> check_;
  Lazy<Machine> machine_;
  Lazy<StepEstimate> estimate_;
  Lazy<replay::Replay> replay_;
  Lazy<optimize::Optimum> optimum_;
  Lazy<Stages> optimized_;
};

// The graph and the flags with which `graphplace explain` places as these stages do.
std::vector<std::string> explain_arguments(const Stages& stages);

}  // namespace graphplace
