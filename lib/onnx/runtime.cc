// The fusions that only the CPU provider makes. They change no placement and no copy.

#include "onnx/runtime.h"

#include "base/text.h"

namespace graphplace::onnx {
namespace {

class CpuFusions final : public Runtime {
 public:
  using Runtime::Runtime;

  StepGraph prepare(const SizedGraph& sized, const Step& step, Compilation) const override {
    const PlacedGraph& placed = sized.placed;
    const Graph& graph = placed.graph();
    StepGraph result(graph, step);
    if (!settings().optimizes) return result;
    const std::vector<NodeId> readers = result.sole_readers();
    // The sole reader of `last`, if it is one of these ops, which is then fused into `kernel`.
    const auto absorb = [&](NodeId kernel, NodeId last, std::string_view ops) {
      const NodeId reader = readers[result.index(last)];
      const auto is_whole = [&](const Port& input) {
        return placed.shaped().shape(input) == placed.shaped().output_shape(kernel);
      };
      if (reader == kNoNode || !is_one_of(graph.op(reader), ops) ||
          result.fused_into(reader) != kNoNode || placed.device(reader) != placed.device(kernel) ||
          std::ranges::count(step.fetches, last) > 0 ||
          (ops == "Add" && !std::ranges::all_of(graph.data_inputs(reader), is_whole)))
        return last;
      result.fuse(reader, kernel);
      return reader;
    };
    // Of two convolutions that are added, the later finds the other's result ready.
    for (size_t i = step.nodes.size(); i-- > 0;) {
      const NodeId node = step.nodes[i];
      const std::string_view op = graph.op(node);
      if ((op != "Conv" && op != "Gemm") || placed.is_gpu(placed.device(node)) ||
          placed.typed().type({node, 0}).dtype != DType::float32)
        continue;
      absorb(node, op == "Conv" ? absorb(node, node, "Add") : node,
             op == "Conv" ? "Clip LeakyRelu Relu Sigmoid Tanh" : "Elu LeakyRelu Relu Sigmoid Tanh");
    }
    return result;
  }
};

}  // namespace

std::unique_ptr<Runtime> make_runtime(const RuntimeSettings& settings) {
  return std::make_unique<CpuFusions>(settings);
}

}  // namespace graphplace::onnx
