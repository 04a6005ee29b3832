// Rules on where the main step's work is done.
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "analysis/cost/node_cost.h"
#include "analysis/placement/reasons.h"
#include "base/quantities.h"
#include "tensorflow/ops/ops.h"
#include "tensorflow/rules/compiled.h"
#include "tensorflow/rules/rules.h"

namespace graphplace::tf::rules {
namespace {

// Less than it takes to move a megabyte is not heavy, whatever its share.
constexpr double kLeastWeight = 1 << 20;

struct Load {
  double weight = 0;  // The known part.
  int64_t matmuls = 0, unknown_matmuls = 0;
  std::vector<std::pair<double, NodeId>> nodes;  // With their shares, the largest first.

  void add(const Load& other) {
    weight += other.weight;
    matmuls += other.matmuls;
    unknown_matmuls += other.unknown_matmuls;
  }
};

// The nodes of the main step that do work, and all of it.
class Work {
 public:
  explicit Work(RuleContext& context) {
    const CheckInput& input = context.input;
    const Step& step = input.steps.front();
    const CostModel costs(input.placed.shaped(), step);
    for (NodeId node = 0; node < input.placed.graph().size(); ++node) {
      if (!step.runs[node] || step.fed[node] || costs.is_free(node)) continue;
      if (!context.can_judge(node)) continue;
      const auto cost = costs.cost(node);
      const int64_t matmuls = arithmetic_of(input.placed.shaped(), node) ? 1 : 0;
      const Load load{cost ? cost->weight() : 0, matmuls, cost ? 0 : matmuls};
      total_.add(load);
      if (!context.ignores(input.placed.graph().name(node))) nodes_.emplace_back(node, load);
    }
    if (total_.unknown_matmuls > 0) context.run.gap = "some sizes are unknown";
  }

  // Sums the nodes by what `key` gives, leaving out those that it gives nothing for.
  template <class Key, class KeyOf>
  std::map<Key, Load> by(KeyOf key_of) const {
    std::map<Key, Load> loads;
    for (const auto& [node, load] : nodes_) {
      const std::optional<Key> key = key_of(node);
      if (!key) continue;
      Load& sum = loads[*key];
      sum.add(load);
      sum.nodes.emplace_back(share(load), node);
    }
    for (auto& entry : loads)
      std::ranges::stable_sort(entry.second.nodes, std::greater(),
                               &std::pair<double, NodeId>::first);
    return loads;
  }

  // Where the cost of a matmul is unknown, each counts the same, and nothing else counts.
  double share(const Load& load) const {
    if (total_.unknown_matmuls > 0)
      return static_cast<double>(load.matmuls) / static_cast<double>(total_.matmuls);
    return total_.weight > 0 ? load.weight / total_.weight : 0;
  }

  bool is_heavy(const Load& load, double least_share) const {
    return share(load) > 0 && share(load) >= least_share &&
           (load.weight >= kLeastWeight || load.unknown_matmuls > 0);
  }

  std::string describe(const Load& load) const {
    if (total_.unknown_matmuls == 0)
      return fmt::format("{:.0f}% of the step's estimated work", 100 * share(load));
    return fmt::format("{} of the step's {} matmuls and convolutions", format_count(load.matmuls),
                       format_count(total_.matmuls));
  }

 private:
  std::vector<std::pair<NodeId, Load>> nodes_;
  Load total_;
};

// Reading input and writing summaries or checkpoints is the host's job.
bool belongs_on_host(const TypedGraph& typed, NodeId node) {
  const auto is_text = [](TensorType type) { return type.dtype == DType::string; };
  const auto inputs = typed.declared_inputs(node), outputs = typed.output_types(node);
  const std::string_view op = typed.graph().op(node);
  return std::ranges::any_of(inputs, is_text) || std::ranges::any_of(outputs, is_text) ||
         mentions(op, "Queue") || mentions(op, "Iterator") || mentions(op, "Dataset");
}

// Why the node is on the CPU though its task is among those `with_gpu`. Nothing if it asked to be,
// or is not.
std::optional<std::string> why_on_cpu(const CheckInput& input, NodeId node,
                                      const std::set<DeviceSpec>& with_gpu) {
  const PlacedGraph& placed = input.placed;
  const DeviceId device = placed.device(node);
  if (placed.is_gpu(device) ||
      !with_gpu.contains(input.placer.cluster.devices()[device].spec.host()) ||
      belongs_on_host(placed.typed(), node))
    return std::nullopt;
  const Group& group = input.placement.groups.of(input.as_placed(node));
  if (group.request[DeviceSpec::kType] == DeviceSpec::kCpu) return std::nullopt;
  if (!placed.typed().kernels(node)[DeviceSpec::kGpu])
    return placed.typed().missing_kernel(node, DeviceSpec::kGpu).brief;
  if (group.kernels[DeviceSpec::kGpu] || group.ruled_out_by[DeviceSpec::kGpu] == kNoNode)
    return std::nullopt;
  return ruled_out(input.placer.typed, group, DeviceSpec::kGpu).brief;
}

// The least busy other GPU that the node could have had, if it asks for none in particular.
DeviceId idlest_peer(const CheckInput& input, NodeId node, const std::map<DeviceId, Load>& loads,
                     const Work& work) {
  const std::vector<Device>& devices = input.placer.cluster.devices();
  const DeviceId own = input.placed.device(node);
  const DeviceSpec request = input.placement.groups.of(input.as_placed(node)).request;
  // The other tasks then run the step too.
  const bool is_replicated = devices[own].spec.job() == input.replicated_job;
  DeviceId idlest = kNoDevice;
  double least = 0;
  for (DeviceId id = 0; id < static_cast<DeviceId>(devices.size()); ++id) {
    if (id == own || !input.placed.is_gpu(id) || devices[id].is_local != devices[own].is_local ||
        devices[id].spec.job() != devices[own].spec.job() ||
        !devices[id].spec.satisfies(is_replicated ? devices[own].spec.host() : request.host()))
      continue;
    const double share = loads.contains(id) ? work.share(loads.at(id)) : 0;
    if (idlest == kNoDevice || share < least) std::tie(idlest, least) = std::pair(id, share);
  }
  return idlest;
}

}  // namespace

void judge_work_on_cpu(RuleContext& context) {
  constexpr double kUsualShare = 0.05;
  const Graph& graph = context.input.placed.graph();
  const Work work(context);
  std::set<DeviceSpec> with_gpu;
  for (const Device& device : context.input.placer.cluster.devices()) {
    if (device.spec[DeviceSpec::kType] == DeviceSpec::kGpu) with_gpu.insert(device.spec.host());
  }
  const std::vector<DeviceId> compiled = compiled_on(context.input);
  const auto why = [&](NodeId node) {
    return compiled[node] == kNoDevice ? why_on_cpu(context.input, node, with_gpu) : std::nullopt;
  };
  for (const auto& entry : work.by<std::string>(why)) {
    if (!work.is_heavy(entry.second, context.settings.min_share.value_or(kUsualShare))) continue;
    for (const auto& ranked : entry.second.nodes) {
      const NodeId node = ranked.second;
      context.add(entry.first, graph.name(node), [&] {
        return Words{fmt::format("the CPU gets {}, most of all '{}': {}",
                                 work.describe(entry.second), graph.name(node), entry.first),
                     "use a dtype or an op that has a GPU kernel (`graphplace explain` lists the "
                     "dtypes); if the CPU is meant, request it"};
      });
    }
  }
}

void judge_trips(RuleContext& context) { find_round_trips(context, compiled_on(context.input)); }

void judge_work_on_one_gpu(RuleContext& context) {
  constexpr double kUsualShare = 0.25;
  const CheckInput& input = context.input;
  const PlacedGraph& placed = input.placed;
  const Work work(context);
  const auto loads = work.by<DeviceId>([&](NodeId node) { return placed.device(node); });
  const auto by_default = work.by<DeviceId>([&](NodeId node) -> std::optional<DeviceId> {
    const NodeId seen = input.as_placed(node);
    const bool was_chosen = input.placement.groups.of(seen).request.has(DeviceSpec::kIndex) &&
                            !input.placement.nodes[seen].softened;
    if (was_chosen || !placed.is_gpu(placed.device(node))) return std::nullopt;
    return placed.device(node);
  });
  for (const auto& entry : by_default) {
    if (!work.is_heavy(entry.second, context.settings.min_share.value_or(kUsualShare))) continue;

    const DeviceId peer = idlest_peer(input, entry.second.nodes[0].second, loads, work);
    const double peer_share = loads.contains(peer) ? work.share(loads.at(peer)) : 0;
    if (peer == kNoDevice || work.share(loads.at(entry.first)) < 2 * peer_share) continue;
    for (const auto& ranked : entry.second.nodes) {
      const NodeId node = ranked.second;
      context.add(placed.cluster().devices()[entry.first].name, placed.graph().name(node), [&] {
        return Words{
            fmt::format("{} gets {} only because it comes first, while {} has {}",
                        placed.cluster().short_name(entry.first), work.describe(entry.second),
                        placed.cluster().short_name(peer),
                        peer_share > 0 ? fmt::format("{:.0f}%", 100 * peer_share) : "none"),
            peer_share > 0 ? fmt::format("give '{}' and similar ops a device; for gradients, pass "
                                         "colocate_gradients_with_ops=True",
                                         placed.graph().name(node))
                           : "spread the work with device scopes, or use fewer GPUs"};
      });
    }
  }
}

}  // namespace graphplace::tf::rules
