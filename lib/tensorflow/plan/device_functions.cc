#include "tensorflow/plan/device_functions.h"

#include <algorithm>
#include <queue>

#include "base/quantities.h"
#include "base/text.h"
#include "graphplace/error.h"

namespace graphplace::tf {
namespace {

// Picks the bin that holds least, the first of equals.
struct Lightest {
  using Load = std::pair<int64_t, int32_t>;

  int32_t add(int64_t weight) {
    // Bins come as they are needed, since a plan can name a million in each scope.
    if (std::ssize(loads) < count) loads.emplace(0, static_cast<int32_t>(loads.size()));
    const auto [load, bin] = loads.top();
    loads.pop();
    loads.emplace(saturating_sum(load, weight), bin);
    return bin;
  }

  int64_t count = 0;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
};

// A request for "/cpu:*" within clone 3 does not mean CPU:3.
DeviceSpec fill_around(const DeviceSpec& outer, const DeviceSpec& request) {
  const bool is_other_type =
      request.has(DeviceSpec::kType) && request[DeviceSpec::kType] != outer[DeviceSpec::kType];
  return (is_other_type ? outer.with(DeviceSpec::kIndex, 0) : outer).overlaid(request);
}

// A DeviceFunction, with one apply() for each action.
class ScopeFunction {
 public:
  ScopeFunction(const Scope& scope, const ScopeEnvironment& environment)
      : action_(scope.action), environment_(environment), graph_(environment.model.graph) {
    if (const auto* action = std::get_if<DeviceOf>(&action_))
      leader_ = environment.model.require_node(action->node, scope.place + ".device_of");
    if (const auto* setter = std::get_if<ReplicaSetter>(&action_))
      bins_.count = ps_task_count(*setter, scope.place, environment.cluster);
    if (const auto* action = std::get_if<LeastLoaded>(&action_))
      bins_.count = std::ssize(action->devices);
    if (const auto* deployment = std::get_if<Deployment>(&action_))
      host_ = host_device(*deployment);
  }

  DeviceSpec operator()(NodeId node, const DeviceSpec& request) {
    node_ = node;
    request_ = request;
    return std::visit([this](const auto& action) { return apply(action); }, action_);
  }

 private:
  DeviceSpec apply(const Fill& fill) { return fill.device.overlaid(request_); }
  DeviceSpec apply(const Isolate&) { return request_; }
  DeviceSpec apply(const Override& action) { return request_.overlaid(action.device); }
  DeviceSpec apply(const DeviceOf&) { return environment_.request_of(leader_).overlaid(request_); }

  DeviceSpec apply(const RoundRobin& action) {
    return action.devices[next_++ % action.devices.size()].overlaid(request_);
  }

  DeviceSpec apply(const ReplicaSetter& setter) {
    if (bins_.count == 0 || (!setter.merge_devices && !request_.empty())) return request_;
    if (setter.ps_device.empty() || !is_ps_op(setter, graph_.op(node_)))
      return setter.worker_device.overlaid(request_);
    // A node that names another job adds to no task's load.
    DeviceSpec device = setter.ps_device;
    if (device.has(DeviceSpec::kJob) &&
        (!request_.has(DeviceSpec::kJob) || request_.job() == device.job())) {
      // Equal weights make a round robin.
      const int64_t weight = !setter.greedy              ? 1
                             : graph_.is_variable(node_) ? variable_bytes(graph_, node_).value_or(0)
                                                         : 0;
      device = device.with(DeviceSpec::kTask, bins_.add(weight));
    }
    return device.overlaid(request_);
  }

  DeviceSpec apply(const VariableChooser& chooser) {
    if (!request_.empty() || !graph_.is_variable(node_)) return request_;
    if (chooser.ps_tasks == 0) return chooser.placement;
    return cpu_of_task(chooser.ps_device, next_++ % chooser.ps_tasks);
  }

  DeviceSpec apply(const LeastLoaded& action) {
    if (!request_.empty()) return request_;
    if (!graph_.is_variable(node_)) return action.worker_device;
    return action.devices[bins_.add(variable_elements(graph_, node_).value_or(0))];
  }

  DeviceSpec apply(const Deployment& deployment) {
    const Origin& origin = graph_.origin(node_);
    if (origin.site == Origin::Site::host) return fill_around(host_, request_);
    if (origin.site == Origin::Site::clone)
      return fill_around(clone_device(deployment, origin.clone), request_);
    // A variable that has been sent to another job, or to a task, is left out of the round robin.
    const DeviceSpec server = server_device(deployment, next_);
    if (request_.has(DeviceSpec::kJob) && request_.job() != deployment.ps_job)
      return fill_around(host_, request_);
    if (deployment.ps_tasks > 0 && !request_.has(DeviceSpec::kTask))
      next_ = (next_ + 1) % deployment.ps_tasks;
    return fill_around(server, request_);
  }

  const Action& action_;
  const ScopeEnvironment& environment_;
  const Graph& graph_;
  NodeId leader_ = kNoNode, node_ = kNoNode;
  DeviceSpec host_, request_;
  Lightest bins_;
  int32_t next_ = 0;  // In a round robin.
};

}  // namespace

DeviceFunction make_device_function(const Scope& scope, const ScopeEnvironment& environment) {
  return ScopeFunction(scope, environment);
}

int32_t ps_task_count(const ReplicaSetter& setter, const std::string& place,
                      const std::optional<JobSizes>& cluster) {
  if (setter.ps_tasks) return *setter.ps_tasks;
  if (!cluster) {
    throw Error(place + ".replica_setter", "the number of parameter servers is not known",
                "add \"ps_tasks\", or pass --cluster");
  }
  const auto job = cluster->find(setter.ps_device.job());
  return job == cluster->end() ? 0 : job->second;
}

bool is_ps_op(const ReplicaSetter& setter, std::string_view op) {
  // The default of tf.train.replica_device_setter.
  constexpr std::string_view kStandardPsOps =
      "Variable VariableV2 AutoReloadVariable MutableHashTable MutableHashTableV2 "
      "MutableHashTableOfTensors MutableHashTableOfTensorsV2 MutableDenseHashTable "
      "MutableDenseHashTableV2 VarHandleOp BoostedTreesEnsembleResourceHandleOp "
      "BoostedTreesQuantileStreamResourceHandleOp ResourceConditionalAccumulator "
      "DecisionTreeResource";

  return setter.ps_ops ? std::ranges::count(*setter.ps_ops, op) > 0 : is_one_of(op, kStandardPsOps);
}

}  // namespace graphplace::tf
