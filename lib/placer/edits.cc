#include "placer/edits.h"

#include <unordered_map>

namespace graphplace {
namespace {

std::vector<std::string> classes_of(const Graph& graph, NodeId node,
                                    const std::vector<std::string_view>& targets) {
  std::vector<std::string> classes;
  for (const std::string_view entry : graph.attr(node, "_class").strings()) {
    if (!entry.starts_with(kColocationPrefix)) classes.emplace_back(entry);
  }
  for (const std::string_view target : targets) {
    classes.push_back(std::string(kColocationPrefix).append(target));
  }
  return classes;
}

}  // namespace

Editor requested_edits(const Graph& graph, const Requests& requests) {
  return [&](NodeId node) {
    const Request& request = requests.nodes[node];
    NodeEdit edit{.device = request.device.to_string()};
    if (request.colocation_changed) edit.classes = classes_of(graph, node, request.colocated_with);
    return edit;
  };
}

Editor placed_edits(const PlacerInput& input, const Placement& placement) {
  const Graph& graph = input.typed.graph();
  // A name without a node still ties together all that refer to it.
  std::unordered_map<std::string_view, DeviceId> device_of_name;
  for (NodeId node = 0; node < graph.size(); ++node) {
    for (const std::string_view name : input.requests.nodes[node].colocated_with) {
      const NodeId target = graph.find(name);
      device_of_name.try_emplace(name, placement.device(target == kNoNode ? node : target));
    }
  }
  return [input, &placement, device_of_name](NodeId node) {
    const Request& request = input.requests.nodes[node];
    const DeviceId device = placement.device(node);
    std::vector<std::string_view> targets = request.colocated_with;
    const size_t dropped = std::erase_if(
        targets, [&](std::string_view name) { return device_of_name.at(name) != device; });
    NodeEdit edit{.device = input.cluster.devices()[device].name};
    if (request.colocation_changed || dropped > 0) {
      edit.classes = classes_of(input.typed.graph(), node, targets);
    }
    return edit;
  };
}

}  // namespace graphplace
