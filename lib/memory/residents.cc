#include "memory/residents.h"

#include <set>
#include <tuple>

#include "base/quantities.h"

namespace graphplace {
namespace {

// The size of one element, from the queue's attributes or else from a node that takes one out.
std::optional<int64_t> element_bytes_of_queue(const ShapedGraph& shaped, NodeId queue) {
  std::vector<Shape> shapes = shaped.typed.attr(queue, "shapes").shapes();
  for (const Use& use : shaped.graph().uses(queue)) {
    const std::string_view op = shaped.graph().op(use.consumer);
    if (!shapes.empty() || (op != "QueueDequeue" && op != "QueueDequeueV2")) continue;
    for (int32_t slot = 0; slot < shaped.typed.output_count(use.consumer); ++slot) {
      shapes.push_back(shaped.shape({use.consumer, slot}));
    }
  }
  const std::vector<TensorType> types = shaped.typed.attr(queue, "component_types").types();
  if (types.empty() || shapes.size() != types.size()) return std::nullopt;
  int64_t total = 0;
  for (size_t i = 0; i < types.size(); ++i) {
    const auto bytes = shapes[i].bytes(types[i].dtype);
    if (!bytes) return std::nullopt;
    total = saturating_sum(total, *bytes);
  }
  return total;
}

std::optional<int64_t> resource_bytes(const ShapedGraph& shaped, NodeId node) {
  const auto capacity = shaped.typed.attr(node, "capacity").integer();
  if (!capacity || *capacity < 0) return std::nullopt;
  return checked_product(capacity, element_bytes_of_queue(shaped, node));
}

}  // namespace

bool makes_handle(const TypedGraph& typed, NodeId node) {
  if (typed.output_count(node) == 0 || !typed.graph().data_inputs(node).empty()) return false;
  const TensorType type = typed.type({node, 0});
  return (type.is_ref || type.dtype == DType::resource) &&
         typed.graph().op(node) != "TemporaryVariable";
}

void charge_variables(const ShapedGraph& shaped, const Placement& placement,
                      std::vector<DeviceMemory>& devices) {
  const Graph& graph = shaped.graph();
  std::set<std::tuple<DeviceId, std::string_view, std::string_view>> seen;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (!is_variable_op(graph.op(node))) continue;
    // Nodes that share a name on one device are one variable.
    const std::string_view shared = graph.attr(node, "shared_name").string();
    const DeviceId device = placement.device(node);
    if (!shared.empty() &&
        !seen.emplace(device, graph.attr(node, "container").string(), shared).second) {
      continue;
    }
    devices[device].charge(&DeviceMemory::variable_bytes, variable_bytes(graph, node), node);
  }
}

void charge_resources(const ShapedGraph& shaped, const Placement& placement, const Step& step,
                      std::vector<DeviceMemory>& devices) {
  for (NodeId node = 0; node < shaped.graph().size(); ++node) {
    if (step.runs[node] && makes_handle(shaped.typed, node) &&
        !is_variable_op(shaped.graph().op(node))) {
      devices[placement.device(node)].charge(&DeviceMemory::resource_bytes,
                                             resource_bytes(shaped, node), node);
    }
  }
}

}  // namespace graphplace
