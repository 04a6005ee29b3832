#include <fmt/core.h>

#include <map>
#include <unordered_set>

#include "analysis/placement/reasons.h"
#include "tensorflow/placer/placer.h"

namespace graphplace::tf {
namespace {

struct Why {
  std::string cause, text, fix;
};

Why why_dropped(const PlacerInput& input, const Group& group, const DeviceSpec& request) {
  const int32_t type = request[DeviceSpec::kType];
  if (first_absent_field(request, input.cluster)) {
    return {"missing_device", "the cluster lacks it",
            "add it to the cluster, or change the request in a plan"};
  }
  if ((type == DeviceSpec::kCpu || type == DeviceSpec::kGpu) && !group.kernels[type] &&
      group.ruled_out_by[type] != kNoNode) {
    const MissingKernel lack = ruled_out(input.typed, group, type);
    return {std::string(lack.cause), lack.brief,
            "to do without soft placement, request the device that it runs on"};
  }
  return {"different_requests", "its group has another request",
          "request one device for the group, or drop the colocation"};
}

void warn_of_requests(const PlacerInput& input, const Placement& placement,
                      std::vector<Diagnostic>& warnings) {
  const Graph& graph = input.typed.graph();
  const Model& model = input.typed.model();
  const Groups& groups = placement.groups;
  std::unordered_set<NodeId> yielding;
  for (const Join& join : groups.joins) {
    if (join.needs_soft) yielding.insert(groups.root[join.first]);
  }
  std::map<std::pair<DeviceSpec, NodeId>, size_t> by_group;
  std::map<std::tuple<DeviceSpec, std::string, bool>, size_t> by_cause;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (!input.is_soft(node) || model.is_helper(node) || !is_off_request(node, input, placement))
      continue;
    const DeviceSpec& request = input.requests.nodes[node].device;
    const NodeId root = groups.root[node];
    const bool is_late = model.is_placed_late(node);
    // A reference edge overrides a request with or without soft placement.
    if ((is_late && !model.is_placed_late(root)) ||
        (!yielding.contains(root) && request.conflict(groups.of(node).request)))
      continue;
    // Nobody asked for the CPU:1 that a body's request and its call's GPU:1 make together.
    const DeviceSpec& device = input.cluster.devices()[placement.device(node)].spec;
    if (is_late && request[DeviceSpec::kType] == device[DeviceSpec::kType] &&
        (input.requests.nodes[node].from_leader[DeviceSpec::kIndex] ||
         model.is_in_saver_function(node)))
      continue;
    const auto [entry, is_new] = by_group.try_emplace({request, root});
    if (is_new) {
      const Why why = why_dropped(input, groups.of(node), request);
      entry->second =
          by_cause.try_emplace({request, why.text, is_late}, warnings.size()).first->second;
      if (entry->second == warnings.size()) {
        warnings.push_back(
            {.code = is_late ? "request_dropped_in_function" : "request_dropped",
             .message = fmt::format(
                 "{} moves '{}' from {} to {}: {}",
                 is_late ? "a function is always placed softly, which" : "--soft", graph.name(node),
                 request.to_string(), input.cluster.short_name(placement.device(node)), why.text),
             .fix = why.fix,
             .cause = why.cause});
      }
    }
    warnings[entry->second].nodes.emplace_back(graph.name(node));
  }
}

void warn_of_colocations(const PlacerInput& input, const Placement& placement,
                         std::vector<Diagnostic>& warnings) {
  const Graph& graph = input.typed.graph();
  Diagnostic warning{
      .code = "colocation_ignored",
      .fix = "request one device for both, or drop it with a plan's clear_colocation"};
  std::unordered_set<NodeId> listed;
  for (const Join& join : placement.groups.joins) {
    if (!join.failed() || join.kind != Join::Kind::colocation ||
        input.typed.model().is_placed_late(join.first) ||
        placement.device(join.first) == placement.device(join.second))
      continue;
    if (warning.nodes.empty()) {
      warning.message = fmt::format("--soft ignores the colocation of '{}' with '{}': {}",
                                    graph.name(join.first), graph.name(join.second),
                                    join.conflict == Join::Conflict::kernel
                                        ? "no device type runs both groups"
                                        : "their groups request different devices");
    }
    for (const NodeId node : {join.first, join.second}) {
      if (listed.insert(node).second) warning.nodes.emplace_back(graph.name(node));
    }
  }
  if (!warning.nodes.empty()) warnings.push_back(std::move(warning));
}

}  // namespace

std::vector<Diagnostic> soft_warnings(const PlacerInput& input, const Placement& placement) {
  std::vector<Diagnostic> warnings;
  if (input.soft || input.typed.model().lowering) warn_of_requests(input, placement, warnings);
  if (input.soft) warn_of_colocations(input, placement, warnings);
  return warnings;
}

}  // namespace graphplace::tf
