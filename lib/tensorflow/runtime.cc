#include "tensorflow/runtime.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/containers.h"
#include "tensorflow/allocator/overhead.h"
#include "tensorflow/catalog/file_info.h"
#include "tensorflow/grappler/rewriter.h"
#include "tensorflow/xla/clusters.h"
#include "tensorflow/xla/compiler.h"

namespace graphplace::tf {

namespace {

// The initializers that an op such as `init` groups, if their variables come to have buffers of
// their own. A resource variable shares its first value's until it is updated.
std::vector<NodeId> copying_initializers(const ShapedGraph& shaped, bool trains) {
  const Graph& graph = shaped.graph();
  return nodes_where(graph, [&](NodeId node) {
    const NodeId variable = assigned_variable(shaped, node);
    if (variable == kNoNode || (!trains && graph.op(variable) == "VarHandleOp")) return false;
    return graph.name(node) == std::string(graph.name(variable)) + "/Assign" &&
           std::ranges::count(graph.uses(node), kControl, &Use::slot) > 0;
  });
}

class TensorFlowRuntime final : public Runtime {
 public:
  TensorFlowRuntime(const TypedGraph& typed, const RuntimeSettings& settings)
      : Runtime(settings), typed_(typed) {}

  StepGraph prepare(const SizedGraph& graph, const Step& step, Compilation most) const override {
    const PlacedGraph& placed = graph.placed;
    if (step.is_maintenance()) return {placed.graph(), step};
    // `model.fit` compiles its steps, and not what feeds them.
    if (step.kind == Step::Kind::enqueues) most = std::min(most, Compilation::marked_calls);
    StepGraph result = rewritten(graph, step, std::min(settings().compilation, most));
    for (CompiledCall& call : result.calls()) {
      const DeviceId device = placed.device(call.launch);
      xla::compile({placed.shaped(), graph.sizes, graph.is_gradient, placed.is_gpu(device),
                    graph.compute_capability(device), graph.keeps_history, graph.keeps_fusions},
                   call);
    }

    return result;
  }

  // A session keeps the executor of `init`, and with that its constants, such as folded zeros.
  std::vector<Port> leftovers(const SizedGraph& graph, std::span<const Step> steps) const override {
    const Model& model = typed_.model();
    if (!settings().optimizes || info(model).is_saved_model) return {};
    const bool trains = std::ranges::count(steps, Step::Kind::trains, &Step::kind) > 0;
    std::optional<Step>& init = init_steps_[trains ? 1 : 0];
    if (!init)
      init = StepMaker(model).step("", "", copying_initializers(graph.placed.shaped(), trains));
    if (init->nodes.empty()) return {};
    const StepGraph& optimized = rewritten(graph, *init, Compilation::none);
    std::vector<Port> constants;
    for (const NodeId node : optimized.nodes()) {
      if (optimized.is_constant(node) && typed_.output_count(node) == 1 &&
          graph.sizes.of({node, 0}).is_exact())
        constants.push_back({node, 0});
    }
    return constants;
  }

  Overhead overhead(const AllocatorLoad& load) const override {
    return load.is_gpu || !load.trace.blocks.empty() ? find_overhead(load, declared()) : Overhead();
  }

 private:
  // With all that it depends on. The batch is a symbol to Grappler, so it is not among that.
  struct Rewritten {
    std::vector<NodeId> nodes;
    std::vector<std::pair<DeviceId, double>> devices;
    Compilation compilation;
    bool has_mismatches;
    std::optional<StepGraph> graph;
  };

  const StepGraph& rewritten(const SizedGraph& graph, const Step& step,
                             Compilation compilation) const {
    const PlacedGraph& placed = graph.placed;
    const auto devices = transformed(step.nodes, [&](NodeId node) {
      return std::pair(placed.device(node), graph.compute_capability(placed.device(node)));
    });
    const bool has_mismatches = !placed.shaped().shapes.mismatches.empty();
    Rewritten& last = rewritten_[&step];
    if (last.graph && last.nodes == step.nodes && last.devices == devices &&
        last.compilation == compilation && !last.has_mismatches && !has_mismatches)
      return *last.graph;
    StepGraph result(placed.graph(), step);
    xla::add_clusters(placed, compilation, result);
    if (settings().optimizes) grappler::optimize(graph, declared(), result);
    last = {step.nodes, devices, compilation, has_mismatches, std::move(result)};
    return last.graph.value();
  }

  const grappler::DeclaredShapes& declared() const {
    return declared_ ? *declared_ : declared_.emplace(typed_);
  }

  const TypedGraph& typed_;
  mutable std::optional<grappler::DeclaredShapes> declared_;
  mutable std::map<const Step*, Rewritten> rewritten_;
  mutable std::array<std::optional<Step>, 2> init_steps_;  // By whether the job trains.
};

}  // namespace

std::unique_ptr<Runtime> make_runtime(const TypedGraph& typed, const RuntimeSettings& settings) {
  return std::make_unique<TensorFlowRuntime>(typed, settings);
}

}  // namespace graphplace::tf
