#include "graph/typed_graph.h"

#include <fmt/core.h>

#include "base/quantities.h"
#include "graphplace/error.h"

namespace graphplace {

TensorType TypedGraph::input_type(NodeId node, int32_t index) const {
  const std::vector<TensorType>& declared = signature(node).inputs;
  if (static_cast<size_t>(index) < declared.size()) return declared[index];
  return {type(graph().inputs(node)[index]).dtype};
}

void TypedGraph::require_output(Port port, const std::string& place) const {
  if (port.slot >= 0 && port.slot < output_count(port.node)) return;
  throw Error(place,
              fmt::format("'{}' has {}", graph().name(port.node),
                          counted(output_count(port.node), "output")),
              "name one of them; they are numbered from 0");
}

void TypedGraph::number_tensors() {
  first_tensor_.reserve(graph().size() + 1);
  for (NodeId node = 0; node < graph().size(); ++node) {
    const std::vector<TensorType>& declared = signature(node).outputs;
    types_.insert(types_.end(), declared.begin(), declared.end());
    if (!signature(node).is_declared) {
      types_.resize(types_.size() + graph().attr(node, "_output_shapes").shapes().size());
    }
    // Outputs that the framework does not know of have the type that their readers expect.
    for (const Use& use : graph().uses(node)) {
      if (use.slot < std::ssize(declared)) continue;
      if (use.slot >= kMostTensorsOfANode) {
        throw Error(model_.file,
                    fmt::format("node '{}' has the input '{}:{}', but no op has that many outputs",
                                graph().name(use.consumer), graph().name(node), use.slot),
                    "outputs are numbered from 0");
      }
      const size_t tensor = first_tensor_.back() + use.slot;
      if (types_.size() <= tensor) types_.resize(tensor + 1);
      const std::vector<TensorType>& expected = signature(use.consumer).inputs;
      if (static_cast<size_t>(use.input) < expected.size()) types_[tensor] = expected[use.input];
    }
    if (types_.size() > kMostTensors) {
      throw Error(model_.file,
                  fmt::format("its nodes have more than the limit of {} outputs",
                              format_count(kMostTensors)),
                  fmt::format("check the outputs of '{}' and before", graph().name(node)));
    }
    first_tensor_.push_back(static_cast<TensorId>(types_.size()));
  }
}

MissingKernel TypedGraph::missing_kernel(NodeId node, std::optional<int32_t> type) const {
  return {"op_without_kernel", fmt::format("{} has no {} kernel", graph().op(node),
                                           type ? type_name(*type) : "CPU or GPU")};
}

}  // namespace graphplace
