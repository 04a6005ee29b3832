#include <fmt/core.h>

#include <algorithm>

#include "base/disjoint_sets.h"
#include "base/quantities.h"
#include "graph/device_spec.h"
#include "tensorflow/deploy/clones/clones.h"
#include "tensorflow/ops/ops.h"

namespace graphplace::tf::deploy {
namespace {

using Site = Origin::Site;

// The node that made the variable, queue or array which this one works on.
std::vector<NodeId> find_owners(const TypedGraph& typed) {
  const Graph& graph = typed.graph();
  std::vector<NodeId> owners(graph.size(), kNoNode);
  for (const NodeId node : graph.order()) {
    const auto inputs = graph.data_inputs(node);
    for (size_t i = 0; i < inputs.size() && owners[node] == kNoNode; ++i) {
      const TensorType type = typed.type(inputs[i]);
      const bool is_bound = type.dtype == DType::resource ||
                            (type.is_ref && typed.input_type(node, static_cast<int32_t>(i)).is_ref);
      if (!is_bound || typed.is_call(node)) continue;
      const NodeId source = inputs[i].node;
      owners[node] = owners[source] == kNoNode ? source : owners[source];
    }
  }
  return owners;
}

// What works on shared state must not ask for its clone's device, or for the host's.
void keep_with_state(Draft& draft, const Graph& graph, const std::vector<NodeId>& owners) {
  for (NodeId node = 0; node < graph.size(); ++node) {
    const NodeId owner = owners[node];
    if (owner == kNoNode) continue;
    const bool is_variable = graph.is_variable(owner);
    if (!is_variable && draft[owner].origin.clone == draft[node].origin.clone) continue;
    std::vector<NodeId>& targets = draft[node].colocated_with;
    const auto is_a_variable = [&](NodeId target) { return graph.is_variable(target); };
    if (!is_variable || std::ranges::none_of(targets, is_a_variable)) targets = {owner};
    // A slot stays with the variable that it is updated with.
    if (!is_optimizer_op(graph.op(node))) continue;
    for (const Port& input : graph.data_inputs(node)) {
      Draft::Node& slot = draft[input.node];
      const bool is_free =
          slot.colocated_with.empty() || slot.colocated_with == std::vector<NodeId>{input.node};
      if (input.node != owner && graph.is_variable(input.node) && is_free)
        slot.colocated_with = {owner};
    }
  }
}

// Empty unless it is for a GPU.
DeviceSpec gpu_request(std::string_view request) {
  const auto device = DeviceSpec::parse(request);
  return device && (*device)[DeviceSpec::kType] == DeviceSpec::kGpu ? *device : DeviceSpec();
}

void drop_gpu_request(Draft::Node& node) {
  if (!gpu_request(node.device).empty()) node.device = {};
  node.colocated_with.clear();
}

}  // namespace

void assign_sites(Draft& draft, const TypedGraph& typed, const Deployment& deployment,
                  std::vector<Diagnostic>& warnings) {
  const Graph& graph = typed.graph();
  const std::vector<NodeId> owners = find_owners(typed);
  keep_with_state(draft, graph, owners);
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (!is_summary_op(graph.op(node)) || owners[node] != kNoNode) continue;
    drop_gpu_request(draft[node]);
    for (const Port& input : graph.data_inputs(node)) {
      if (typed.type(input).dtype == DType::string && graph.op(input.node) == "Const")
        drop_gpu_request(draft[input.node]);
    }
  }
  DisjointSets groups(graph.size());
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (owners[node] != kNoNode) groups.join(node, owners[node]);
    for (const NodeId target : draft[node].colocated_with) groups.join(node, target);
  }
  std::vector<bool> needs_cpu(graph.size());
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (!typed.kernels(node)[DeviceSpec::kGpu]) needs_cpu[groups.find(node)] = true;
  }
  Diagnostic pinned{
      .code = "clones_pinned",
      .fix = R"(add "clear_devices": true to the plan, so that each clone goes to its own)"};
  for (NodeId node = 0; node < graph.size(); ++node) {
    Origin& origin = draft[node].origin;
    if (origin.clone == kNoClone) {
      origin.site = graph.is_variable(node) ? Site::variables : Site::host;
    } else if (!needs_cpu[groups.find(node)] && !is_summary_op(graph.op(node))) {
      origin.site = Site::clone;
      if (deployment.clones > 1 && gpu_request(graph.device(node)).has(DeviceSpec::kIndex))
        pinned.nodes.emplace_back(graph.name(node));
    }
  }
  if (pinned.nodes.empty()) return;
  pinned.message = fmt::format("the file sends {} of the clones to a GPU by number, such as '{}'",
                               counted(std::ssize(pinned.nodes), "node"), pinned.nodes.front());
  warnings.push_back(std::move(pinned));
}

}  // namespace graphplace::tf::deploy
