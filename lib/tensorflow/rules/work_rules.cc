// Rules on where the main step's work is done.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/cost/node_cost.h"
#include "analysis/placement/reasons.h"
#include "base/quantities.h"
#include "tensorflow/rules/rules.h"

namespace graphplace::tf::rules {
namespace {

// Less than it takes to move a megabyte is not heavy, whatever its share.
constexpr double kLeastWeight = 1 << 20;

struct Load {
  double weight = 0;  // The known part.
  int64_t products = 0, unknown_products = 0;
  std::vector<std::pair<double, NodeId>> nodes;

  void add(const Load& other) {
    weight += other.weight;
    products += other.products;
    unknown_products += other.unknown_products;
  }
};

// The nodes of the main step that do work, and all of it.
class Work {
 public:
  explicit Work(RuleContext& context) {
    const CheckInput& subject = context.input;
    const Step& step = subject.steps.front();
    const CostModel costs(subject.placed.shaped(), step);
    for (NodeId node = 0; node < subject.placed.graph().size(); ++node) {
      if (!step.runs[node] || step.fed[node] || costs.is_free(node)) continue;
      if (!context.can_judge(node)) continue;
      const auto cost = costs.cost(node);
      const int64_t products = arithmetic_of(subject.placed.shaped(), node) ? 1 : 0;
      const Load load{cost ? cost->weight() : 0, products, cost ? 0 : products};
      total_.add(load);
      if (!context.ignores(subject.placed.graph().name(node))) nodes_.emplace_back(node, load);
    }
    if (total_.unknown_products > 0) context.run.gap = "some sizes are unknown";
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
    return loads;
  }

  // Where the cost of a product is unknown, each counts the same, and nothing else counts.
  double share(const Load& load) const {
    if (total_.unknown_products > 0)
      return static_cast<double>(load.products) / static_cast<double>(total_.products);
    return total_.weight > 0 ? load.weight / total_.weight : 0;
  }

  bool is_heavy(const Load& load, double least_share) const {
    return share(load) > 0 && share(load) >= least_share &&
           (load.weight >= kLeastWeight || load.unknown_products > 0);
  }

  std::string describe(const Load& load) const {
    if (total_.unknown_products == 0)
      return fmt::format("{:.0f}% of the step's estimated work", 100 * share(load));
    return fmt::format("{} of the step's {} products and convolutions", format_count(load.products),
                       format_count(total_.products));
  }

 private:
  std::vector<std::pair<NodeId, Load>> nodes_;
  Load total_;
};

// Heaviest first.
std::vector<NodeId> ranked(Load load) {
  std::ranges::stable_sort(load.nodes,
                           [](const auto& a, const auto& b) { return a.first > b.first; });
  std::vector<NodeId> nodes;
  nodes.reserve(load.nodes.size());
  for (const auto& entry : load.nodes) nodes.push_back(entry.second);
  return nodes;
}

// Reading input and writing summaries or checkpoints is the host's job.
bool belongs_on_host(const TypedGraph& typed, NodeId node) {
  const auto is_text = [](TensorType type) { return type.dtype == DType::string; };
  const auto inputs = typed.declared_inputs(node), outputs = typed.output_types(node);
  const std::string_view op = typed.graph().op(node);
  return std::ranges::any_of(inputs, is_text) || std::ranges::any_of(outputs, is_text) ||
         op.find("Queue") != std::string_view::npos ||
         op.find("Iterator") != std::string_view::npos ||
         op.find("Dataset") != std::string_view::npos;
}

class CpuFalls {
 public:
  explicit CpuFalls(const CheckInput& subject)
      : subject_(subject), cluster_(subject.placer.cluster) {
    for (const Device& device : cluster_.devices()) {
      if (device.spec[DeviceSpec::kType] == DeviceSpec::kGpu) with_gpu_.insert(device.spec.host());
    }
  }

  // Why the node is on the CPU though its task has a GPU; nothing if it asked to be, or is not.
  std::optional<std::string> why(NodeId node) const {
    const PlacedGraph& placed = subject_.placed;
    const DeviceId device = placed.device(node);
    if (placed.is_gpu(device) || !with_gpu_.contains(cluster_.devices()[device].spec.host()) ||
        belongs_on_host(placed.typed(), node) || is_compiled(subject_, node))
      return std::nullopt;
    const NodeId seen = subject_.as_placed(node);
    const Group& group = subject_.placement.groups.of(seen);
    if (group.request[DeviceSpec::kType] == DeviceSpec::kCpu) return std::nullopt;
    if (!placed.typed().kernels(node)[DeviceSpec::kGpu])
      return placed.typed().missing_kernel(node, DeviceSpec::kGpu).brief;
    const NodeId limit = group.ruled_out_by[DeviceSpec::kGpu];
    if (group.kernels[DeviceSpec::kGpu] || limit == kNoNode) return std::nullopt;
    return ruled_out(subject_.placer.typed, group, DeviceSpec::kGpu).brief;
  }

 private:
  const CheckInput& subject_;
  const Cluster& cluster_;
  std::set<DeviceSpec> with_gpu_;
};

// The least busy other GPU that the node could have had, if it asks for none in particular.
DeviceId idlest_peer(const CheckInput& subject, NodeId node, const std::map<DeviceId, Load>& loads,
                     const Work& work) {
  const std::vector<Device>& devices = subject.placer.cluster.devices();
  const DeviceId own = subject.placed.device(node);
  const DeviceSpec request = subject.placement.groups.of(subject.as_placed(node)).request;
  // The other tasks then run the step too.
  const bool is_replicated = devices[own].spec.job() == subject.replicated_job;
  DeviceId idlest = kNoDevice;
  double least = 0;
  for (DeviceId id = 0; id < static_cast<DeviceId>(devices.size()); ++id) {
    if (id == own || !subject.placed.is_gpu(id) || devices[id].is_local != devices[own].is_local ||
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
  const CpuFalls falls(context.input);
  for (const auto& entry : work.by<std::string>([&](NodeId node) { return falls.why(node); })) {
    if (!work.is_heavy(entry.second, context.settings.min_share.value_or(kUsualShare))) continue;
    for (const NodeId node : ranked(entry.second)) {
      context.add(entry.first, graph.name(node), [&] {
        return Words{fmt::format("the CPU gets {}, most of all '{}': {}",
                                 work.describe(entry.second), graph.name(node), entry.first),
                     "use a dtype or an op that has a GPU kernel (`graphplace explain` lists the "
                     "dtypes); if the CPU is meant, request it"};
      });
    }
  }
}

void judge_work_on_one_gpu(RuleContext& context) {
  constexpr double kUsualShare = 0.25;
  const CheckInput& subject = context.input;
  const PlacedGraph& placed = subject.placed;
  const Work work(context);
  const auto loads = work.by<DeviceId>([&](NodeId node) { return placed.device(node); });
  const auto by_default = work.by<DeviceId>([&](NodeId node) -> std::optional<DeviceId> {
    const NodeId seen = subject.as_placed(node);
    const bool was_chosen = subject.placement.groups.of(seen).request.has(DeviceSpec::kIndex) &&
                            !subject.placement.nodes[seen].softened;
    if (was_chosen || !placed.is_gpu(placed.device(node))) return std::nullopt;
    return placed.device(node);
  });
  for (const auto& entry : by_default) {
    if (!work.is_heavy(entry.second, context.settings.min_share.value_or(kUsualShare))) continue;
    const std::vector<NodeId> nodes = ranked(entry.second);
    const DeviceId peer = idlest_peer(subject, nodes[0], loads, work);
    const double peer_share = loads.contains(peer) ? work.share(loads.at(peer)) : 0;
    if (peer == kNoDevice || work.share(loads.at(entry.first)) < 2 * peer_share) continue;
    for (const NodeId node : nodes) {
      context.add(placed.cluster().devices()[entry.first].name, placed.graph().name(node), [&] {
        return Words{
            fmt::format("{} gets {} only because it comes first, while {} has {}",
                        placed.cluster().short_name(entry.first), work.describe(entry.second),
                        placed.cluster().short_name(peer),
                        peer_share > 0 ? fmt::format("{:.0f}%", 100 * peer_share) : "none"),
            peer_share > 0 ? fmt::format("give '{}' and its like a device; for gradients, pass "
                                         "colocate_gradients_with_ops=True",
                                         placed.graph().name(node))
                           : "spread the work with device scopes, or book fewer GPUs"};
      });
    }
  }
}

}  // namespace graphplace::tf::rules
