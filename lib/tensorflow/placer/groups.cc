#include "tensorflow/placer/groups.h"

#include <numeric>

namespace graphplace {
namespace {

bool is_ref_or_resource(TensorType type) { return type.is_ref || type.dtype == DType::resource; }

}  // namespace

bool is_resource_source(const TypedGraph& typed, NodeId node) {
  return typed.graph().data_inputs(node).empty() && typed.output_count(node) == 1 &&
         is_ref_or_resource(typed.type({node, 0}));
}

bool is_binding_edge(const TypedGraph& typed, NodeId node, int32_t input) {
  const TensorType type = typed.input_type(node, input);
  if (type.dtype == DType::variant && !type.is_ref) {
    return typed.is_dataset(node) && typed.is_dataset(typed.graph().inputs(node)[input].node);
  }
  const OpDef* op = typed.definition(node);
  return is_ref_or_resource(type) && (op == nullptr || !op->is_colocation_exempt);
}

std::span<const std::string_view> binding_colocations(const Model& model, const Requests& requests,
                                                      NodeId node) {
  const std::vector<std::string_view>& names = requests.nodes[node].colocated_with;
  const bool are_dropped =
      names.empty() || (model.is_stand_in(node) && model.outer_call(node) != node);
  return std::span(names).first(are_dropped ? 0 : names.size());
}

std::vector<NodeId> placing_order(const Model& model) {
  if (!model.lowering) return model.graph.order();
  if (!model.lowering->outer_graph.empty()) return model.lowering->outer_graph;
  std::vector<NodeId> order(model.graph.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::vector<NodeId> late_placing_order(const Model& model) {
  std::vector<NodeId> order;
  for (NodeId node = 0; model.lowering && node < model.graph.size(); ++node) {
    if (model.is_placed_late(node)) order.push_back(node);
  }
  return order;
}

bool runs_somewhere(const KernelSupport& kernels, const std::array<bool, 2>& cluster_types) {
  return (kernels[DeviceSpec::kCpu] && cluster_types[DeviceSpec::kCpu]) ||
         (kernels[DeviceSpec::kGpu] && cluster_types[DeviceSpec::kGpu]);
}

std::vector<int32_t> ranked_types(const KernelSupport& kernels) {
  std::vector<int32_t> types = {DeviceSpec::kGpu, DeviceSpec::kCpu};
  if (kernels[DeviceSpec::kCpu] > kernels[DeviceSpec::kGpu]) std::swap(types[0], types[1]);
  std::erase_if(types, [&](int32_t type) { return !kernels[type]; });
  return types;
}

}  // namespace graphplace
