#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/check/rule_context.h"
#include "tensorflow/catalog/catalog_graph.h"

namespace graphplace::tf::rules {

// What XLA compiles in one go: a marked call, or under --xla the steps.
struct CompiledUnit {
  NodeId call = kNoNode;        // What is left of it once inlined; kNoNode for the steps.
  DeviceId device = kNoDevice;  // kNoDevice in a dataset's function, which runs on a CPU.
  bool is_gpu = false;
  bool is_run = true;  // By some step.
  // The Identity on each tensor that enters or leaves a call.
  std::vector<NodeId> arguments, results;

  bool is_step() const { return call == kNoNode; }
};

// The nodes of a graph that TensorFlow hands to XLA, once it has pruned and folded them.
class CompiledGraph {
 public:
  explicit CompiledGraph(check::RuleContext& context);
  // Of a function that `stage` of a dataset runs.
  CompiledGraph(check::RuleContext& context, const ShapedGraph& function, NodeId stage);

  const ShapedGraph& shaped() const { return shaped_; }
  const CatalogGraph& typed() const { return with_catalog(shaped_.typed); }
  const Graph& graph() const { return shaped_.graph(); }
  bool is_dataset_function() const { return stage_ != kNoNode; }

  const std::vector<CompiledUnit>& units() const { return units_; }
  // Those that a result needs or that have an effect, in dependency order.
  const std::vector<NodeId>& nodes() const { return nodes_; }
  bool is_needed(NodeId node) const { return is_needed_[node]; }
  const CompiledUnit& unit(NodeId node) const { return units_[unit_of_[node]]; }
  bool are_in_one_unit(NodeId a, NodeId b) const { return unit_of_[a] == unit_of_[b]; }
  // Whether TensorFlow computes it from constants before XLA sees it.
  bool is_folded(Port tensor) const { return is_folded_[typed().tensor(tensor)]; }
  // What a loop's head takes from its body; nothing if the body hands it back as it came.
  std::optional<Port> next_value(NodeId head) const;
  // The input that a node of control flow or an identity hands on as that output, if any.
  std::optional<Port> forwarded(Port output) const;
  // The nearest node behind that tensor that the file holds.
  NodeId written_source(Port tensor) const;

  // Adds a finding. Its message is the cause, and the fix of not compiling is added to its own.
  void report(const CompiledUnit& unit, const std::string& topic, std::string_view node,
              const std::function<check::Words()>& word) const;

 private:
  static constexpr int32_t kNoUnit = -1;

  void find_calls(const std::function<std::optional<CompiledUnit>(NodeId)>& make_unit);
  void add_steps(const check::CheckInput& input);
  void fold(NodeId node);
  bool takes_branch(Port output) const;
  std::vector<bool> find_reachable();
  std::vector<NodeId> find_roots(const std::vector<bool>& is_reachable) const;
  NodeId behind_fences(Port input, NodeId reader);
  void find_needed();

  check::RuleContext& context_;
  ShapedGraph shaped_;
  NodeId stage_ = kNoNode;
  std::vector<CompiledUnit> units_;
  std::vector<int32_t> unit_of_;
  std::vector<NodeId> nodes_;
  std::vector<bool> is_argument_, is_needed_, is_folded_;
};

// Visits the graph and each function of its datasets, if XLA compiles any of it.
void for_each_compiled(check::RuleContext& context,
                       const std::function<void(const CompiledGraph&)>& visit);

// For each node of `input.placed`, the device on which XLA runs its own code for it, whatever
// kernels its op has. kNoDevice if it does not.
std::vector<DeviceId> compiled_on(const check::CheckInput& input);

}  // namespace graphplace::tf::rules
