#include "analysis/optimize/constraints.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/placement/trial.h"
#include "base/json/value.h"
#include "base/json/writer.h"
#include "base/text.h"

namespace graphplace::optimize {
namespace {

// Whether it would give a device to a node that has lost its own.
bool fills_device(const Action& action) {
  if (const auto* fill = std::get_if<Fill>(&action)) return fill->device.has(DeviceSpec::kType);
  if (const auto* setter = std::get_if<ReplicaSetter>(&action))
    return setter->worker_device.has(DeviceSpec::kType) || setter->ps_device.has(DeviceSpec::kType);
  return !std::holds_alternative<Override>(action);
}

// Those that the cluster cannot meet, and those for a GPU, which the search chooses anew.
std::vector<std::string> dropped_requests(const Problem& problem) {
  const std::vector<Device>& devices = problem.cluster.devices();
  std::set<std::string> unmet;
  bool has_gpu_request = false;
  for (const std::string_view text : problem.typed.graph().devices().names()) {
    const std::optional<DeviceSpec> request = DeviceSpec::parse(text);
    if (!request) continue;
    const auto meets = [&](const Device& device) { return device.spec.satisfies(*request); };
    if (std::ranges::none_of(devices, meets)) {
      unmet.insert(json_string(request->to_string()));
    } else if ((*request)[DeviceSpec::kType] == DeviceSpec::kGpu) {
      has_gpu_request = true;
    }
  }
  std::vector<std::string> selectors, spared;
  if (!unmet.empty())
    selectors.push_back(fmt::format(R"({{"device": [{}]}})", joined({unmet.begin(), unmet.end()})));
  for (const Scope& scope : problem.plan.scopes) {
    if (!fills_device(scope.action)) continue;
    if (std::holds_alternative<VariableChooser>(scope.action)) {
      std::vector<std::string> ops;
      for (const std::string_view op : problem.typed.graph().ops().names()) {
        if (problem.typed.framework().find_op(op).role == Role::variable)
          ops.push_back(json_string(op));
      }
      if (!ops.empty()) spared.push_back(fmt::format(R"({{"op": [{}]}})", joined(ops)));
      continue;
    }
    const JsonValue rule = JsonValue::parse(scope.text, scope.place);
    if (rule.find("match") == nullptr) return selectors;
    spared.push_back(rule.at("match").to_text());
  }
  const std::string gpus =
      fmt::format(R"({{"device": "/device:GPU:*"{}}})",
                  spared.empty() ? "" : R"(, "not": [)" + joined(spared) + "]");
  if (has_gpu_request && !selects_nothing(read_selector(JsonValue::parse(gpus, "the new plan")),
                                          problem.typed.model()))
    selectors.push_back(gpus);
  return selectors;
}

std::string server_job_of(const Plan& plan, const Cluster& cluster) {
  std::string name(kPsJob);
  for (const Scope& scope : plan.scopes) {
    const auto* setter = std::get_if<ReplicaSetter>(&scope.action);
    if (setter != nullptr && setter->ps_device.has(DeviceSpec::kJob))
      name = setter->ps_device.job();
  }
  if (plan.deployment() != nullptr && plan.deployment()->ps_tasks > 0)
    name = plan.deployment()->ps_job;
  const auto serves = [&](const Device& device) { return device.spec.job() == name; };
  const std::vector<Device>& devices = cluster.devices();
  return std::ranges::any_of(devices, serves) && !std::ranges::all_of(devices, serves) ? name : "";
}

}  // namespace

Choices::Id Choices::intern(std::vector<DeviceId> devices) {
  const auto [entry, is_new] = ids_.try_emplace(std::move(devices), sets_.size());
  if (is_new) sets_.push_back(&entry->first);
  return entry->second;
}

Choices::Id Choices::common(Id a, Id b) {
  if (a == b) return a;
  if (const auto found = common_.find({a, b}); found != common_.end()) return found->second;
  std::vector<DeviceId> both;
  std::set_intersection(sets_[a]->begin(), sets_[a]->end(), sets_[b]->begin(), sets_[b]->end(),
                        std::back_inserter(both));
  return common_[{a, b}] = intern(std::move(both));
}

PlacementConstraints::PlacementConstraints(const Problem& problem)
    : problem_(problem),
      cleared_(dropped_requests(problem)),
      server_job_(server_job_of(problem.plan, problem.cluster)),
      // Any scope makes colocated nodes follow their targets, as they will under the result.
      plan_(extended(problem.plan,
                     fmt::format(R"({{"clear_devices": {}, "scopes": [{{"device": ""}}]}})",
                                 cleared_.empty() ? "false" : "[" + joined(cleared_) + "]"))),
      requests_(problem.typed.framework().apply_plan(problem.typed.model(), plan_,
                                                     problem.cluster.job_sizes())),
      placement_(problem.typed.framework().place(
          {problem.typed, requests_, problem.cluster, problem.soft})) {
  const Graph& graph = problem.typed.graph();
  std::vector<bool> is_local(graph.size());
  for (const NodeId node : problem.typed.model().collection("local_variables"))
    is_local[node] = true;
  for (const Scope& scope : problem.plan.scopes) {
    if (!std::holds_alternative<Isolate>(scope.action)) continue;
    const std::vector<bool> selected = select(scope.match, problem.typed.model());
    is_hidden_.resize(graph.size());
    for (NodeId node = 0; node < graph.size(); ++node)
      is_hidden_[node] = is_hidden_[node] || selected[node];
  }
  has_shared_variable_.resize(graph.size());
  has_steerable_.resize(graph.size());
  for (NodeId node = 0; node < graph.size(); ++node) {
    const NodeId root = placement_.groups.root[node];
    if (graph.is_variable(node) && !is_local[node]) has_shared_variable_[root] = true;
    if (is_steerable(node)) has_steerable_[root] = true;
    const DeviceId device = placement_.device(node);
    if (device == kNoDevice) continue;
    // A task that a request names goes before the one that the placer falls back on.
    const DeviceSpec task = problem.cluster.devices()[device].spec.host();
    if (task.job() == problem.memory.replicate &&
        (replicated_task_.empty() || requests_.nodes[node].device.has(DeviceSpec::kTask))) {
      replicated_task_ = task;
    }
  }
  find_wishes();
  for (const Device& device : problem.cluster.devices()) {
    if (replicated_task_.empty() && device.spec.job() == problem.memory.replicate)
      replicated_task_ = device.spec.host();
  }
}

void PlacementConstraints::find_wishes() {
  const Model& model = problem_.typed.model();
  wishes_.resize(model.graph.size());
  if (cleared_.empty()) return;
  const std::optional<Rule>& users = problem_.plan.clear_devices;
  const std::vector<bool> dropped = select(plan_.clear_devices->match, model),
                          unwanted = users ? select(users->match, model)
                                           : std::vector<bool>(dropped.size());
  for (NodeId node = 0; node < model.graph.size(); ++node) {
    if (!dropped[node] || unwanted[node]) continue;
    const DeviceSpec asked = DeviceSpec::parse(model.graph.device(node)).value_or(DeviceSpec());
    DeviceSpec wish = asked[DeviceSpec::kType] == DeviceSpec::kCpu
                          ? asked.without(DeviceSpec::kIndex)
                          : asked.host();
    if (wish.has(DeviceSpec::kJob) && wish.job() == server_job_)
      wish = wish.without(DeviceSpec::kTask);
    DeviceSpec& of_group = wishes_[placement_.groups.root[node]];
    of_group = wish.overlaid(of_group);
  }
}

bool PlacementConstraints::is_steerable(NodeId node) const {
  const Request& request = requests_.nodes[node];
  const std::string_view name = problem_.typed.graph().name(node);
  return !problem_.typed.model().is_helper(node) && !request.is_bound &&
         (is_hidden_.empty() || !is_hidden_[node]) &&
         std::ranges::all_of(request.colocated_with,
                             [&](std::string_view target) { return target == name; });
}

bool PlacementConstraints::is_led(NodeId node) const {
  const auto inputs = problem_.typed.graph().data_inputs(node);
  for (int32_t input = 0; input < static_cast<int32_t>(inputs.size()); ++input) {
    if (problem_.typed.is_binding_edge(node, input) &&
        placement_.groups.root[inputs[input].node] == placement_.groups.root[node]) {
      return true;
    }
  }
  return false;
}

// Which server holds a variable is open, unless a scope names it.
DeviceSpec PlacementConstraints::pinned_request(const Group& group) const {
  if (!group.request.has(DeviceSpec::kTask) || !group.request.has(DeviceSpec::kJob) ||
      group.request.job() != server_job_) {
    return group.request;
  }
  const int32_t scope =
      requests_.nodes[group.requested_by[DeviceSpec::kTask]].set_by[DeviceSpec::kTask];
  const Action* action = scope == Request::kFile ? nullptr : &plan_.scopes[scope].action;
  const bool was_dealt = action == nullptr || std::holds_alternative<ReplicaSetter>(*action) ||
                         std::holds_alternative<VariableChooser>(*action) ||
                         std::holds_alternative<Deployment>(*action);
  return was_dealt ? group.request.without(DeviceSpec::kTask) : group.request;
}

std::vector<DeviceId> PlacementConstraints::devices_for(const DeviceSpec& request,
                                                        const DeviceSpec& wish,
                                                        const KernelSupport& kernels,
                                                        bool has_variable) const {
  const std::vector<Device>& devices = problem_.cluster.devices();
  std::vector<DeviceId> possible;
  for (DeviceId id = 0; id < static_cast<DeviceId>(devices.size()); ++id) {
    if (devices[id].spec.satisfies(request) && kernels[devices[id].spec[DeviceSpec::kType]])
      possible.push_back(id);
  }
  const auto prefer = [&](auto is_wanted) {
    const auto is_unwanted = [&](DeviceId id) { return !is_wanted(devices[id].spec); };
    if (!std::ranges::all_of(possible, is_unwanted)) std::erase_if(possible, is_unwanted);
  };
  for (const DeviceSpec::Field field : DeviceSpec::kFields) {
    // A task's number means nothing in another job.
    const DeviceSpec part = field < DeviceSpec::kType
                                ? DeviceSpec().with(DeviceSpec::kJob, wish[DeviceSpec::kJob])
                                : DeviceSpec();
    if (wish.has(field))
      prefer([&](const DeviceSpec& spec) { return spec.satisfies(part.with(field, wish[field])); });
  }
  prefer([&](const DeviceSpec& spec) { return (spec.job() == server_job_) == has_variable; });
  prefer([&](const DeviceSpec& spec) {
    return spec.job() != problem_.memory.replicate || spec.host() == replicated_task_;
  });
  return possible;
}

Choices::Id PlacementConstraints::choices_of(NodeId root, Choices& choices) const {
  const Group& group = placement_.groups.of(root);
  const bool has_variable = has_shared_variable_[root];
  const Request& own = requests_.nodes[root];
  const bool follows = own.leader != kNoNode || own.inherited_from != kNoNode ||
                       (!own.colocated_with.empty() && problem_.typed.model().is_stand_in(root));
  if (placement_.nodes[root].softened || (!has_steerable_[root] && !follows))
    return choices.intern({placement_.device(root)});
  const DeviceSpec request = has_variable ? pinned_request(group) : group.request;
  const auto [entry, is_new] =
      known_.try_emplace({request, wishes_[root], group.kernels, has_variable});
  if (is_new)
    entry->second =
        choices.intern(devices_for(request, wishes_[root], group.kernels, has_variable));
  return entry->second;
}

}  // namespace graphplace::optimize
