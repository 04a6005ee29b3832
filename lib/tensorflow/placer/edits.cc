#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "base/quantities.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/passes/editing.h"
#include "tensorflow/placer/placer.h"

namespace graphplace::tf {
namespace {

std::vector<std::string> classes_of(const Graph& graph, NodeId node,
                                    const std::vector<std::string_view>& targets) {
  std::vector<std::string> classes;
  for (const std::string_view entry : graph.attr(node, kClassAttr).strings()) {
    if (!entry.starts_with(kColocationPrefix)) classes.emplace_back(entry);
  }
  for (const std::string_view target : targets) classes.push_back(colocation_entry(target));
  return classes;
}

std::vector<NodeId> unpinnable_nodes(const PlacerInput& input, const Placement& placement) {
  std::unordered_map<NodeId, NodeId> source_of;  // For each node that copies a request.
  std::set<NodeId> nodes;
  for (const Follower& follower : followers_of(input.typed.model())) {
    if (follower.rule == Follower::Rule::fills || input.typed.model().is_placed_late(follower.node))
      continue;
    const auto further = source_of.find(follower.leader);
    const NodeId source = further == source_of.end() ? follower.leader : further->second;
    source_of[follower.node] = source;
    const int32_t type = input.cluster.devices()[placement.device(source)].spec[DeviceSpec::kType];
    if (!input.typed.model().is_helper(source) && !placement.groups.of(follower.node).kernels[type])
      nodes.insert(source);
  }
  // Their calls would fill the device in again.
  for (NodeId node : std::set(nodes)) {
    while ((node = input.requests.nodes[node].leader) != kNoNode) {
      if (!input.typed.model().is_helper(node) && !nodes.insert(node).second) break;
    }
  }
  return {nodes.begin(), nodes.end()};
}

}  // namespace

Editor requested_edits(const Model& model, const Requests& requests) {
  // A body is left alone where it would get its request from the call anyway, so that it can
  // still serve calls on several devices.
  std::unordered_set<NodeId> implied;
  for (const Follower& follower : followers_of(model)) {
    const auto own = DeviceSpec::parse(follower.own_device, DeviceSpec::Syntax::runtime);
    if (follower.rule != Follower::Rule::fills ||
        (own && requests.nodes[follower.leader].device.overlaid(*own) ==
                    requests.nodes[follower.node].device)) {
      implied.insert(follower.node);
    }
  }
  return [&model, &requests, implied](NodeId node) {
    const Request& request = requests.nodes[node];
    NodeEdit edit;
    if (!implied.contains(node)) edit.device = request.device.to_string();
    if (request.colocation_changed)
      edit.classes = classes_of(model.graph, node, request.colocated_with);
    return edit;
  };
}

std::vector<Diagnostic> pinning_warnings(const PlacerInput& input, const Placement& placement) {
  Diagnostic warning{.code = "partly_pinned",
                     .fix = "to pin it whole, put it on the CPU with a plan"};
  for (const NodeId node : unpinnable_nodes(input, placement))
    warning.nodes.emplace_back(input.typed.graph().name(node));
  if (warning.nodes.empty()) return {};
  warning.message = fmt::format(
      "'{}' is written with its task but no device, since TensorFlow would give that device to "
      "nodes that it adds and that cannot run there ({})",
      warning.nodes[0], counted(std::ssize(warning.nodes), "node"));
  return {warning};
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
  return [input, &placement, device_of_name,
          unpinnable = unpinnable_nodes(input, placement)](NodeId node) {
    const Request& request = input.requests.nodes[node];
    const DeviceId device = placement.device(node);
    std::vector<std::string_view> targets = request.colocated_with;
    const size_t dropped = std::erase_if(
        targets, [&](std::string_view name) { return device_of_name.at(name) != device; });
    NodeEdit edit{.device = input.cluster.devices()[device].name};
    if (request.is_bound) edit.device.reset();
    if (std::ranges::binary_search(unpinnable, node)) {
      edit.device = input.cluster.devices()[device].spec.host().to_string();
    }
    if (request.colocation_changed || dropped > 0) {
      edit.classes = classes_of(input.typed.graph(), node, targets);
    }
    return edit;
  };
}

}  // namespace graphplace::tf
