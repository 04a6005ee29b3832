#include "analysis/optimize/plan_writer.h"

#include <map>
#include <set>
#include <tuple>

#include "graph/model.h"

namespace graphplace::optimize {
namespace {

// All that decides which rules leave a node on its device.
struct Need {
  DeviceSpec inner;  // What the file and the user's scopes request, which goes before our rules.
  DeviceSpec whole;  // The same with a deployment's, which goes after them.
  KernelSupport kernels;
  DeviceId device;
  bool is_led, has_leader, is_indifferent;

  auto operator<=>(const Need&) const = default;
};

class PlanWriter {
 public:
  PlanWriter(const SearchSpace& space, const std::vector<DeviceId>& devices, Fidelity fidelity)
      : space_(space),
        problem_(space.problem),
        constraints_(space.constraints),
        graph_(problem_.typed.graph()),
        cluster_(problem_.cluster.devices()),
        devices_(devices),
        is_indifferent_(graph_.size()) {
    const std::set<DeviceId> used(devices.begin(), devices.end());
    labels_.insert(labels_.end(), used.begin(), used.end());
    for (DeviceId id = 0; id < std::ssize(cluster_); ++id) ids_[cluster_[id].spec] = id;
    if (fidelity == Fidelity::figures) find_indifferent_nodes();
  }

  WrittenPlan run() && {
    std::vector<NamedNeed> needs;
    std::map<DeviceId, std::vector<std::string_view>> overridden;
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (!constraints_.is_steerable(node)) continue;
      const Need need = need_of(node);
      if (cluster_[need.device].spec.satisfies(need.inner)) {
        needs.push_back({graph_.name(node), &accepted_labels(need)});
      } else if (!need.is_led) {
        overridden[need.device].push_back(graph_.name(node));
      }
    }
    for (auto& [device, names] : overridden)
      rules_.push_back({"override", spelled(device), "name", std::move(names)});
    add_fills(cover_by_scopes(needs, static_cast<Label>(labels_.size()),
                              problem_.plan.deployment() == nullptr));
    WrittenPlan plan;
    for (DeviceRule& rule : rules_) {
      exclude_copies(rule);
      plan.names += std::ssize(rule.values) + std::ssize(rule.excluded);
    }
    plan.text = plan_text(problem_.plan_source, constraints_.cleared(), rules_);
    return plan;
  }

 private:
  // Nodes that no step runs, small ones that only an init, save or restore step does, and those
  // that take no time and touch only the host's memory.
  void find_indifferent_nodes() {
    constexpr int64_t kSmallBytes = 16 << 10;
    const TypedGraph& typed = problem_.shaped.typed;
    const StepWork& work = space_.model.work();
    std::vector<int32_t> members(graph_.size());
    for (const NodeId root : constraints_.placement().groups.root) ++members[root];
    for (NodeId node = 0; node < graph_.size(); ++node)
      is_indifferent_[node] = members[constraints_.placement().groups.root[node]] == 1;
    for (const Request& request : constraints_.requests().nodes) {
      if (request.leader != kNoNode) is_indifferent_[request.leader] = false;
    }
    for (NodeId node = 0; node < typed.graph().size(); ++node) {
      bool is_small = true, is_on_host = true;
      const auto see = [&](Port tensor, TypedGraph::Direction side, int32_t index) {
        is_small &= work.sizes().of(tensor).most.value_or(INT64_MAX) <= kSmallBytes;
        is_on_host &= typed.is_on_host(node, side, index);
      };
      int32_t index = 0;
      for (const Port& input : typed.graph().data_inputs(node))
        see(input, TypedGraph::Direction::input, index++);
      for (int32_t slot = 0; slot < typed.output_count(node); ++slot)
        see({node, slot}, TypedGraph::Direction::output, slot);
      for (const Step& step : problem_.steps) {
        const bool is_main = &step == problem_.steps.data();
        if (step.runs[node] && (is_main ? !is_on_host || work.of(node).is_kernel : !is_small)) {
          is_indifferent_[problem_.placed_node(node)] = false;
        }
      }
    }
  }

  Need need_of(NodeId node) const {
    const Request& request = constraints_.requests().nodes[node];
    DeviceSpec inner = request.device;
    for (const DeviceSpec::Field field : DeviceSpec::kFields) {
      if (request.from_leader[field] ||
          (problem_.plan.deployment() != nullptr && request.set_by[field] == 0)) {
        inner = inner.without(field);
      }
    }
    return {inner,
            request.device,
            constraints_.placement().groups.of(node).kernels,
            devices_[node],
            constraints_.is_led(node),
            request.leader != kNoNode,
            is_indifferent_[node]};
  }

  bool has_no_other_device(const Need& need) const {
    for (DeviceId id = 0; id < std::ssize(cluster_); ++id) {
      const DeviceSpec& spec = cluster_[id].spec;
      if ((spec.satisfies(need.whole) && need.kernels[spec[DeviceSpec::kType]]) !=
          (id == need.device)) {
        return false;
      }
    }
    return true;
  }

  const std::vector<bool>& accepted_labels(const Need& need) {
    const auto [entry, is_new] = accepted_.try_emplace(need);
    std::vector<bool>& accepts = entry->second;
    if (!is_new) return accepts;
    // Without a rule, a function's node takes the request of its call.
    accepts.push_back(!need.has_leader && (need.is_led || has_no_other_device(need)));
    for (size_t label = 1; label < labels_.size(); ++label) {
      const auto found = ids_.find(cluster_[labels_[label]].spec.overlaid(need.inner));
      const DeviceId device = found == ids_.end() ? kNoDevice : found->second;
      accepts.push_back(device == need.device ||
                        (need.is_indifferent && device != kNoDevice &&
                         need.kernels[cluster_[device].spec[DeviceSpec::kType]] &&
                         space_.machine.host(device) == space_.machine.host(need.device)));
    }
    return accepts;
  }

  // Without the fields that the cluster leaves no doubt about.
  DeviceSpec spelled(DeviceId device) const {
    const DeviceSpec& spec = cluster_[device].spec;
    if (cluster_.front().spec.host() == cluster_.back().spec.host())
      return spec.without(DeviceSpec::kJob)
          .without(DeviceSpec::kReplica)
          .without(DeviceSpec::kTask);
    const std::vector<Job>& jobs = problem_.cluster.jobs();
    return std::ranges::any_of(jobs, [](const Job& job) { return job.replicas > 1; })
               ? spec
               : spec.without(DeviceSpec::kReplica);
  }

  void add_fills(const std::vector<CoverRule>& cover) {
    const auto kind = [](const CoverRule& rule) {
      return std::tuple(rule.level, rule.label, rule.is_scope);
    };
    for (size_t i = 0; i < cover.size(); ++i) {
      const CoverRule& rule = cover[i];
      if (i == 0 || kind(rule) != kind(cover[i - 1])) {
        rules_.push_back(
            {"device", rule.label == 0 ? std::nullopt : std::optional(spelled(labels_[rule.label])),
             rule.name.empty() ? ""
             : rule.is_scope   ? "scope"
                               : "name"});
      }
      if (!rule.name.empty()) rules_.back().values.push_back(rule.name);
    }
  }

  // A clone or a shard also matches what its original does.
  void exclude_copies(DeviceRule& rule) const {
    const Model& model = problem_.typed.model();
    if (!model.is_rewritten || rule.key.empty()) return;
    const std::set<std::string_view> meant(rule.values.begin(), rule.values.end());
    const auto is_meant = [&](std::string_view name) {
      for (size_t end = name.size(); end != name.npos; end = name.rfind('/')) {
        if (meant.contains(name = name.substr(0, end))) return true;
        if (rule.key == "name") break;
      }
      return false;
    };
    for (NodeId node = 0; node < graph_.size(); ++node) {
      const NodeId original = model.original(node);
      if (original != kNoNode && constraints_.is_steerable(node) && !is_meant(graph_.name(node)) &&
          is_meant(model.source->graph.name(original))) {
        rule.excluded.push_back(graph_.name(node));
      }
    }
  }

  const SearchSpace& space_;
  const Problem& problem_;
  const PlacementConstraints& constraints_;
  const Graph& graph_;
  const std::vector<Device>& cluster_;
  const std::vector<DeviceId>& devices_;
  std::vector<bool> is_indifferent_;
  std::vector<DeviceId> labels_ = {kNoDevice};
  std::map<DeviceSpec, DeviceId> ids_;
  std::map<Need, std::vector<bool>> accepted_;
  std::vector<DeviceRule> rules_;
};

}  // namespace

WrittenPlan write_plan(const SearchSpace& space, const std::vector<DeviceId>& devices,
                       Fidelity fidelity) {
  return PlanWriter(space, devices, fidelity).run();
}

}  // namespace graphplace::optimize
