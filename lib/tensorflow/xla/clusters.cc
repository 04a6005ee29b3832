#include "tensorflow/xla/clusters.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/containers.h"
#include "tensorflow/catalog/attrs.h"

namespace graphplace::tf::xla {

namespace {

// The nodes with the same two numbers are one cluster.
using ClusterKey = std::pair<int64_t, int64_t>;
constexpr ClusterKey kNotCompiled = {-1, -1};

// XLA compiles the If or While that such a node stands for.
bool is_lowered_flow(Role role) { return role >= Role::enter && role <= Role::trigger; }

// What `model.fit` would compile: all but the input pipeline, and each device's part on its own.
class StepClusterer {
 public:
  enum class Takes : uint8_t { what_compiles, all };

  StepClusterer(const PlacedGraph& placed, const StepGraph& step, Takes takes)
      : placed_(placed), graph_(placed.graph()), step_(step), devices_(step.size(), kNoDevice) {
    const std::vector<bool> is_outside = find_outside(takes);
    const DeviceId only_gpu = find_only_gpu(is_outside);
    for (const NodeId node : step.nodes()) {
      if (is_outside[step.index(node)]) continue;
      const bool moves = only_gpu != kNoDevice && is_beside(node, only_gpu) &&
                         (takes == Takes::all || !uses_variable(node));
      devices_[step.index(node)] = moves ? only_gpu : placed.device(node);
    }
  }

  std::vector<DeviceId> devices() && { return std::move(devices_); }

  std::vector<ClusterKey> keys() && {
    std::vector<ClusterKey> found = by_stage();
    if (!splits_control_flow(found)) return found;
    for (const NodeId node : step_.nodes()) {
      if (is_control_flow(node) || is_under_control_flow(node))
        devices_[step_.index(node)] = kNoDevice;
    }
    return by_stage();
  }

 private:
  bool can_compile(NodeId node) const {
    const bool is_gpu = placed_.is_gpu(placed_.device(node));
    return graph_.role(node) != Role::callback &&
           !find_kernel(placed_.typed(), node, is_gpu, true).is_missing();
  }

  std::vector<bool> find_outside(Takes takes) const {
    std::vector<bool> is_outside(step_.size()), is_pipeline(step_.size());
    for (auto node = step_.nodes().rbegin(); node != step_.nodes().rend(); ++node) {
      const Role role = graph_.role(*node);
      const size_t at = step_.index(*node);
      if (is_pipeline[at] || role == Role::dequeue || role == Role::next_element) {
        is_pipeline[at] = true;
        for (const Port& input : step_.inputs(*node)) is_pipeline[step_.index(input.node)] = true;
      }
      const bool is_marked = compiled_call_around(placed_.typed().model(), *node) != kNoNode;
      is_outside[at] = is_pipeline[at] || step_.step().fed[*node] || role == Role::input ||
                       placed_.typed().makes_handle(*node) || placed_.device(*node) == kNoDevice ||
                       (takes == Takes::what_compiles && !is_marked && !can_compile(*node));
    }
    return is_outside;
  }

  // In a compiled function, a request for the CPU has no effect.
  DeviceId find_only_gpu(const std::vector<bool>& is_outside) const {
    std::set<DeviceId> gpus;
    for (const NodeId node : step_.nodes()) {
      if (!is_outside[step_.index(node)] && placed_.is_gpu(placed_.device(node)))
        gpus.insert(placed_.device(node));
    }
    return gpus.size() == 1 ? *gpus.begin() : kNoDevice;
  }

  bool is_beside(NodeId node, DeviceId gpu) const {
    return placed_.host(placed_.device(node)) == placed_.host(gpu);
  }

  bool uses_variable(NodeId node) const {
    return std::ranges::any_of(step_.data_inputs(node), [&](const Port& input) {
      const NodeId owner = placed_.shaped().facts(input).handle_of;
      return owner != kNoNode && graph_.is_variable(owner);
    });
  }

  bool is_control_flow(NodeId node) const {
    return placed_.shaped().shapes.loops.flow(node) != Flow::plain;
  }

  // Its outputs are in a loop, or may be dead.
  bool is_under_control_flow(NodeId node) const {
    const Shapes& shapes = placed_.shaped().shapes;
    return shapes.loops.after(node) != kOutermost || shapes.loops.flow(node) == Flow::branch ||
           shapes.dead[node] || shapes.may_be_dead[node];
  }

  // A node comes a stage after each input from another device, so no two clusters wait for each
  // other. What could run before its device's largest stage then joins that.
  std::vector<ClusterKey> by_stage() const {
    std::vector<int64_t> stages(step_.size()), latest(step_.size(), INT64_MAX);
    const auto for_each_edge = [&](NodeId node, auto visit) {
      const size_t to = step_.index(node);
      for (const Port& input : step_.inputs(node)) {
        const size_t from = step_.index(input.node);
        if (!graph_.is_back_edge(input.node, node))
          visit(from, to, devices_[from] != devices_[to] ? 1 : 0);
      }
    };
    std::map<ClusterKey, int64_t> counts;
    std::map<DeviceId, int64_t> largest;
    for (const NodeId node : step_.nodes()) {
      const size_t at = step_.index(node);
      // Stage 0 is for the inputs and variables.
      stages[at] = devices_[at] == kNoDevice ? 0 : 1;
      for_each_edge(node, [&](size_t from, size_t to, int gap) {
        stages[to] = std::max(stages[to], stages[from] + gap);
      });

      int64_t& stage = largest[devices_[at]];
      if (++counts[{devices_[at], stages[at]}] > counts[{devices_[at], stage}]) stage = stages[at];
    }
    std::vector<ClusterKey> keys(step_.size(), kNotCompiled);
    for (auto node = step_.nodes().rbegin(); node != step_.nodes().rend(); ++node) {
      const size_t at = step_.index(*node);
      latest[at] = std::min(latest[at], std::max(stages[at], largest[devices_[at]]));
      for_each_edge(*node, [&](size_t from, size_t to, int gap) {
        latest[from] = std::min(latest[from], latest[to] - gap);
      });
      if (devices_[at] != kNoDevice) keys[at] = {devices_[at], latest[at]};
    }
    return keys;
  }

  bool splits_control_flow(const std::vector<ClusterKey>& keys) const {
    return std::ranges::any_of(step_.nodes(), [&](NodeId node) {
      return std::ranges::any_of(step_.inputs(node), [&](const Port& input) {
        return is_under_control_flow(input.node) &&
               keys[step_.index(input.node)] != keys[step_.index(node)];
      });
    });
  }

  const PlacedGraph& placed_;
  const Graph& graph_;
  const StepGraph& step_;
  std::vector<DeviceId> devices_;  // Of the clusters that nodes join.
};

// A plain node in the call's own frame, on the device that runs it; kNoNode if there is none.
NodeId find_launch(const PlacedGraph& placed, const std::vector<NodeId>& nodes, DeviceId device) {
  const Loops& loops = placed.shaped().shapes.loops;
  int outermost = INT32_MAX;
  for (const NodeId node : nodes) outermost = std::min(outermost, loops[loops.of(node)].depth);
  const auto launch = std::ranges::find_if(nodes, [&](NodeId node) {
    return loops.flow(node) == Flow::plain && loops[loops.of(node)].depth == outermost &&
           placed.device(node) == device;
  });
  return launch == nodes.end() ? kNoNode : *launch;
}

void connect_calls(const PlacedGraph& placed, StepGraph& step) {
  const auto call_of = [&](NodeId node) {
    const CompiledCall* call = step.call_of(node);
    return call == nullptr ? nullptr : &step.calls()[call - step.calls().data()];
  };
  for (const NodeId node : step.nodes()) {
    CompiledCall* reader = call_of(node);
    for (const Port& input : step.data_inputs(node)) {
      CompiledCall* writer = call_of(input.node);
      if (reader != writer && reader != nullptr) reader->inputs.push_back(input);
      if (reader != writer && writer != nullptr) writer->results.push_back(input);
    }
  }
  for (const NodeId node : step.step().fetches) {
    for (int32_t slot = 0; call_of(node) != nullptr && slot < placed.typed().output_count(node);
         ++slot)
      call_of(node)->results.push_back({node, slot});
  }
  for (CompiledCall& call : step.calls()) {
    sort_unique(call.inputs);
    sort_unique(call.results);
  }
}

}  // namespace

NodeId compiled_call_around(const Model& executed, NodeId node) {
  if (!executed.lowering) return kNoNode;
  const Graph& graph = executed.graph;
  for (NodeId outermost = kNoNode;; node = graph.origin(node).source) {
    if (executed.is_stand_in(node) && is_left_to_xla(graph.attrs(node))) outermost = node;
    if (!graph.origin(node).is_inlined()) return outermost;
  }
}

XlaKernel find_kernel(const TypedGraph& typed, NodeId node, bool is_gpu, bool is_in_fit) {
  const Graph& graph = typed.graph();
  const std::string_view op = graph.op(node);
  if (is_lowered_flow(graph.role(node))) return {};
  XlaKernel kernel = with_catalog(typed).xla_kernel(node, is_gpu);
  if (!is_in_fit || !kernel.is_missing()) return kernel;
  // Traced for XLA, a cond's gradient has no optionals, and variables are no references.
  if (op.starts_with("Optional")) return {};
  const auto inputs = typed.declared_inputs(node);
  if (inputs.empty() || !inputs[0].is_ref) return kernel;
  for (const std::string& twin : {fmt::format("Resource{}", op), fmt::format("{}VariableOp", op)}) {
    const std::optional<OpDef> found = with_catalog(typed).catalog().find(twin);
    if (found && found->xla && !found->xla->kernels.empty()) return {};
  }
  return kernel;
}

std::vector<DeviceId> devices_in_fit(const PlacedGraph& placed, const StepGraph& step) {
  return StepClusterer(placed, step, StepClusterer::Takes::all).devices();
}

void add_clusters(const PlacedGraph& placed, Compilation compilation, StepGraph& step) {
  if (compilation == Compilation::none) return;
  const std::vector<ClusterKey> keys =
      compilation == Compilation::whole_step
          ? StepClusterer(placed, step, StepClusterer::Takes::what_compiles).keys()
          : std::vector<ClusterKey>();
  std::map<ClusterKey, std::vector<NodeId>> clusters;
  for (const NodeId node : step.nodes()) {
    if (!keys.empty() && keys[step.index(node)] != kNotCompiled) {
      clusters[keys[step.index(node)]].push_back(node);
    } else if (const NodeId call = compiled_call_around(placed.typed().model(), node);
               call != kNoNode && !step.step().fed[node]) {
      clusters[{placed.device(call), -1 - call}].push_back(node);
    }
  }
  for (auto& [key, nodes] : clusters) {
    const NodeId launch = find_launch(placed, nodes, static_cast<DeviceId>(key.first));
    if (launch != kNoNode) step.add_call({.launch = launch, .nodes = std::move(nodes)});
  }
  if (!clusters.empty()) connect_calls(placed, step);
  if (compilation != Compilation::whole_step) return;
  const std::vector<DeviceId> wanted = devices_in_fit(placed, step);
  const auto left = std::ranges::find_if(step.nodes(), [&](NodeId node) {
    return wanted[step.index(node)] != kNoDevice && step.call_of(node) == nullptr &&
           placed.graph().role(node) == Role::compute && placed.typed().output_count(node) > 0;
  });
  if (left != step.nodes().end()) step.left_uncompiled = *left;
}

}  // namespace graphplace::tf::xla
