#include "tensorflow/runtime.h"

#include "tensorflow/xla/clusters.h"
#include "tensorflow/xla/compiler.h"

namespace graphplace::tf {

namespace {

class TensorFlowRuntime final : public Runtime {
 public:
  TensorFlowRuntime(const TypedGraph& typed, const RuntimeSettings& settings)
      : Runtime(settings), typed_(typed) {}

  StepGraph prepare(const SizedGraph& graph, const Step& step, Compilation most) const override {
    const PlacedGraph& placed = graph.placed;
    StepGraph result(placed.graph(), step);
    if (step.is_maintenance()) return result;
    // `model.fit` compiles its steps, and not what feeds them.
    if (step.kind == Step::Kind::enqueues) most = std::min(most, Compilation::marked_calls);
    xla::add_clusters(placed, std::min(settings().compilation, most), result);
    for (CompiledCall& call : result.calls()) {
      const DeviceId device = placed.device(call.launch);
      xla::compile({placed.shaped(), graph.sizes, graph.is_gradient, placed.is_gpu(device),
                    graph.compute_capability(device)},
                   call);
    }
    result.is_optimized = settings().optimizes;
    return result;
  }

  Overhead overhead(const AllocatorLoad& load) const override {
    Overhead found;
    for (const auto& [buffer, call] : load.trace.blocks) {
      if (load.trace.buffers[buffer].device == load.device)
        found.compiler =
            std::max(found.compiler, call->most_block_bytes - load.trace.buffers[buffer].bytes);
    }
    return found;
  }

 private:
  const TypedGraph& typed_;
};

}  // namespace

std::unique_ptr<Runtime> make_runtime(const TypedGraph& typed, const RuntimeSettings& settings) {
  return std::make_unique<TensorFlowRuntime>(typed, settings);
}

}  // namespace graphplace::tf
