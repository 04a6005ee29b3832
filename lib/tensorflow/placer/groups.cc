#include "tensorflow/placer/groups.h"

#include <numeric>

namespace graphplace::tf {
namespace {}  // namespace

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

}  // namespace graphplace::tf
