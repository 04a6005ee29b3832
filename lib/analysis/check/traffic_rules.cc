// Finds detours: a large tensor leaves a device, and after a few kernels another comes back.
#include <fmt/core.h>

#include <unordered_map>

#include "analysis/check/rule_context.h"
#include "analysis/cost/node_cost.h"
#include "base/quantities.h"

namespace graphplace::check {
namespace {

constexpr int64_t kUsualBytes = 1 << 20;
// More kernels than this are a stage of the model, and no detour.
constexpr int kMostKernels = 4;

struct Trip {
  Port tensor;   // That left.
  NodeId first;  // That took it in.
  int kernels = 0;
};

class TripFinder {
 public:
  TripFinder(RuleContext& context, std::span<const DeviceId> compiled_on)
      : context_(context),
        compiled_on_(compiled_on),
        placed_(context.input.placed),
        graph_(placed_.graph()),
        step_(context.input.steps.front()),
        costs_(placed_.shaped(), step_),
        least_(context.settings.min_bytes.value_or(kUsualBytes)),
        is_gradient_(graph_.framework().after_gradients(graph_)),
        is_weight_(graph_.size()) {}

  void run() {
    for (const NodeId node : graph_.order()) {
      if (!step_.runs[node] || step_.fed[node] || !context_.can_judge(node)) continue;
      is_free_.reset();
      is_weight_[node] = reads_a_weight(node);
      for (const Port& input : graph_.data_inputs(node)) follow(input, node);
    }
  }

 private:
  DeviceId device(NodeId node) const {
    const bool is_compiled = !compiled_on_.empty() && compiled_on_[node] != kNoDevice;
    return is_compiled ? compiled_on_[node] : placed_.device(node);
  }

  // Weights go out and their updates come back by design.
  bool reads_a_weight(NodeId node) const {
    const auto inputs = graph_.data_inputs(node);
    if (inputs.empty()) return graph_.is_variable(node) || graph_.role(node) == Role::constant;
    return is_weight_[inputs[0].node] && (costs_.is_free(node) || graph_.role(node) == Role::read);
  }

  void follow(Port input, NodeId node) {
    const DeviceId from = device(input.node), to = device(node);
    const auto trip = trips_.find(input.node);
    if (from == kNoDevice || (from == to && trip == trips_.end()) || is_weight_[input.node] ||
        !is_large(input, from != to, trip != trips_.end()))
      return;
    if (trip != trips_.end() && device(trip->second.tensor.node) == to) {
      // So does a gradient, for each activation that crosses.
      if (is_gradient_[input.node] == is_gradient_[trip->second.tensor.node])
        report(trip->second, input, node);
      return;
    }
    if (from != to && !placed_.shaped().bytes(input)) return;
    Trip next = from == to ? trip->second : Trip{input, node};
    if (!is_free_) is_free_ = costs_.is_free(node);
    if (!*is_free_) ++next.kernels;
    // A matmul is worth the trip to a GPU.
    if (next.kernels > kMostKernels ||
        (placed_.is_gpu(to) && arithmetic_of(placed_.shaped(), node)))
      return;
    trips_.try_emplace(node, next);
  }

  // What is made from a large tensor may be large too, as after a py_func.
  bool is_large(Port tensor, bool crosses, bool is_from_large) {
    const TensorType type = placed_.typed().type(tensor);
    // A GPU's kernels keep these in the host's memory.
    if (crosses && placed_.home(tensor) != device(tensor.node)) return false;
    if (!element_bytes(type.dtype)) return false;
    const auto bytes = placed_.shaped().bytes(tensor);
    if (!bytes && crosses && context_.run.gap.empty()) context_.run.gap = "some sizes are unknown";
    return bytes ? *bytes >= least_ : is_from_large;
  }

  void report(const Trip& trip, Port back, NodeId consumer) {
    const Cluster& cluster = placed_.cluster();
    const DeviceId home = device(consumer), away = device(trip.first);
    const std::string topic =
        fmt::format("{} on {}", graph_.op(trip.first), cluster.devices()[away].name);
    context_.add(topic, graph_.name(trip.first), [&] {
      const auto size = [&](Port tensor) {
        const auto bytes = placed_.shaped().bytes(tensor);
        return bytes ? format_bytes(*bytes) : "a tensor of unknown size";
      };
      const bool could_stay =
          placed_.typed().kernels(trip.first)[cluster.spec(home)[DeviceSpec::kType]].has_value();
      const std::string here = cluster.short_name(home), there = cluster.short_name(away);
      const std::string_view first = graph_.name(trip.first);
      return Words{
          fmt::format("{} from '{}' goes from {} to {} for '{}', and {} comes back to '{}'",
                      size(trip.tensor), graph_.name(trip.tensor.node), here, there, first,
                      size(back), graph_.name(consumer)),
          could_stay ? fmt::format("move '{}' to {}, or its neighbours to {}", first, here, there)
                     : fmt::format("replace {} with an op that runs on {}, or move its "
                                   "neighbours to {}",
                                   placed_.typed().describe_kernel(trip.first), here, there)};
    });
  }

  RuleContext& context_;
  std::span<const DeviceId> compiled_on_;
  const PlacedGraph& placed_;
  const Graph& graph_;
  const Step& step_;
  CostModel costs_;
  int64_t least_;
  std::vector<bool> is_gradient_, is_weight_;
  // Of the node whose inputs are followed. Asking takes a pass over its outputs, so it is done
  // once.
  std::optional<bool> is_free_;
  std::unordered_map<NodeId, Trip> trips_;  // For each node that works on a tensor from elsewhere.
};

}  // namespace

void judge_round_trips(RuleContext& context) { find_round_trips(context, {}); }

void find_round_trips(RuleContext& context, std::span<const DeviceId> compiled_on) {
  TripFinder(context, compiled_on).run();
}

}  // namespace graphplace::check
