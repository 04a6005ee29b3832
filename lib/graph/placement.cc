#include "graph/placement.h"

namespace graphplace {

std::string Requests::source(NodeId node, DeviceSpec::Field field) const {
  const int32_t scope = nodes[node].set_by[field];
  return scope == Request::kFile ? "the file" : scope_places[scope];
}

std::span<const std::string_view> binding_colocations(const Model& model, const Requests& requests,
                                                      NodeId node) {
  const std::vector<std::string_view>& names = requests.nodes[node].colocated_with;
  const bool are_dropped =
      names.empty() || (model.is_stand_in(node) && model.outer_call(node) != node);
  return std::span(names).first(are_dropped ? 0 : names.size());
}

std::vector<int32_t> ranked_types(const KernelSupport& kernels) {
  std::vector<int32_t> types = {DeviceSpec::kGpu, DeviceSpec::kCpu};
  if (kernels[DeviceSpec::kCpu] > kernels[DeviceSpec::kGpu]) std::swap(types[0], types[1]);
  std::erase_if(types, [&](int32_t type) { return !kernels[type]; });
  return types;
}

bool is_resource_source(const TypedGraph& typed, NodeId node) {
  return typed.graph().data_inputs(node).empty() && typed.output_count(node) == 1 &&
         (typed.type({node, 0}).is_ref || typed.type({node, 0}).dtype == DType::resource);
}

}  // namespace graphplace
