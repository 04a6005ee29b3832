#include "tensorflow/plan/device_functions.h"

#include <algorithm>
#include <queue>
#include <stdexcept>

#include "base/quantities.h"
#include "base/text.h"
#include "graph/model.h"
#include "graphplace/error.h"
#include "tensorflow/catalog/file_info.h"

namespace graphplace::tf {
namespace {

// Picks the bin that holds least, the first of equals.
class Lightest {
 public:
  explicit Lightest(size_t bins) : bins_(static_cast<int32_t>(bins)) {}

  int32_t add(int64_t weight) {
    // Bins come as they are needed, since a plan can name a million in each scope.
    if (std::ssize(loads_) < bins_) loads_.emplace(0, static_cast<int32_t>(loads_.size()));
    const auto [load, bin] = loads_.top();
    loads_.pop();
    loads_.emplace(saturating_sum(load, weight), bin);
    return bin;
  }

 private:
  using Load = std::pair<int64_t, int32_t>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads_;
  int32_t bins_;
};

// A request for "/cpu:*" within clone 3 does not mean CPU:3.
DeviceSpec fill_around(const DeviceSpec& outer, const DeviceSpec& request) {
  const bool is_other_type =
      request.has(DeviceSpec::kType) && request[DeviceSpec::kType] != outer[DeviceSpec::kType];
  return (is_other_type ? outer.with(DeviceSpec::kIndex, 0) : outer).overlaid(request);
}

DeviceSpec unchanged(NodeId, const DeviceSpec& request) { return request; }

class FunctionMaker {
 public:
  FunctionMaker(const std::string& place, const ScopeEnvironment& environment)
      : place_(place), environment_(environment), graph_(&environment.model.graph) {}

  DeviceFunction operator()(const Fill& fill) const {
    return [fill](NodeId, const DeviceSpec& request) { return fill.device.overlaid(request); };
  }

  DeviceFunction operator()(const Isolate&) const { return unchanged; }

  DeviceFunction operator()(const Override& action) const {
    return [action](NodeId, const DeviceSpec& request) { return request.overlaid(action.device); };
  }

  DeviceFunction operator()(const DeviceOf& action) const {
    const NodeId leader = environment_.model.require_node(action.node, place_ + ".device_of");
    return [leader, request_of = environment_.request_of](NodeId, const DeviceSpec& request) {
      return request_of(leader).overlaid(request);
    };
  }

  DeviceFunction operator()(const RoundRobin& action) const {
    return [action, turn = size_t{0}](NodeId, const DeviceSpec& request) mutable {
      return action.devices[turn++ % action.devices.size()].overlaid(request);
    };
  }

  DeviceFunction operator()(const ReplicaSetter& setter) const {
    const int32_t tasks = ps_task_count(setter, place_, environment_.cluster);
    if (tasks == 0) return unchanged;
    return [setter, graph = graph_, bins = Lightest(tasks)](NodeId node,
                                                            const DeviceSpec& request) mutable {
      if (!setter.merge_devices && !request.empty()) return request;
      const std::string_view op = graph->op(node);
      if (setter.ps_device.empty() || !is_ps_op(setter, op)) {
        return setter.worker_device.overlaid(request);
      }
      // A node that names another job takes no turn.
      DeviceSpec device = setter.ps_device;
      if (device.has(DeviceSpec::kJob) &&
          (!request.has(DeviceSpec::kJob) || request.job() == device.job())) {
        // Equal weights make a round robin.
        const int64_t weight = !setter.greedy       ? 1
                               : is_variable_op(op) ? variable_bytes(*graph, node).value_or(0)
                                                    : 0;
        device = device.with(DeviceSpec::kTask, bins.add(weight));
      }
      return device.overlaid(request);
    };
  }

  DeviceFunction operator()(const VariableChooser& chooser) const {
    return [chooser, graph = graph_, turn = 0](NodeId node, const DeviceSpec& request) mutable {
      if (!request.empty() || !is_variable_op(graph->op(node))) return request;
      return chooser.ps_tasks == 0 ? chooser.placement
                                   : cpu_of_task(chooser.ps_device, turn++ % chooser.ps_tasks);
    };
  }

  DeviceFunction operator()(const LeastLoaded& action) const {
    return [action, graph = graph_, bins = Lightest(action.devices.size())](
               NodeId node, const DeviceSpec& request) mutable {
      if (!request.empty()) return request;
      if (!is_variable_op(graph->op(node))) return action.worker_device;
      return action.devices[bins.add(variable_elements(*graph, node).value_or(0))];
    };
  }

  DeviceFunction operator()(const Deployment& deployment) const {
    const Graph* graph = &environment_.model.graph;
    return [deployment, graph, host = host_device(deployment), turn = 0](
               NodeId node, const DeviceSpec& request) mutable {
      const Origin& origin = graph->origin(node);
      if (origin.site == Origin::Site::host) return fill_around(host, request);
      if (origin.site == Origin::Site::clone)
        return fill_around(clone_device(deployment, origin.clone), request);
      // A variable that has been sent to another job, or to a task, takes no turn.
      const DeviceSpec server = server_device(deployment, turn);
      if (request.has(DeviceSpec::kJob) && request.job() != deployment.ps_job)
        return fill_around(host, request);
      if (deployment.ps_tasks > 0 && !request.has(DeviceSpec::kTask))
        turn = (turn + 1) % deployment.ps_tasks;
      return fill_around(server, request);
    };
  }

 private:
  const std::string& place_;
  const ScopeEnvironment& environment_;
  const Graph* graph_;
};

}  // namespace

DeviceFunction make_device_function(const Scope& scope, const ScopeEnvironment& environment) {
  return std::visit(FunctionMaker(scope.place, environment), scope.action);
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

  return setter.ps_ops ? std::count(setter.ps_ops->begin(), setter.ps_ops->end(), op) > 0
                       : is_one_of(op, kStandardPsOps);
}

}  // namespace graphplace::tf
