#include "analysis/optimize/search_space.h"

#include <fmt/core.h>

#include <set>

#include "base/containers.h"
#include "graphplace/error.h"

namespace graphplace::optimize {

namespace {

// The step with a few iterations of each loop, and units for sites.
TaskGraph short_tasks(const StepModel& model, const Units& units) {
  const bool has_loops = model.work().shaped().shapes.loops.size() > 1;
  TaskGraph graph =
      has_loops ? unroll(model.work(), SearchSpace::kIterations).graph : model.tasks();
  for (TaskGraph::Task& task : graph.tasks)
    task.site = task.node == kNoNode ? 0 : units.of_shaped[task.node];
  return graph;
}

// With all that may be on a GPU on the first one, the runtime merges and fuses the most.
PlacedGraph on_one_processor(const Problem& problem, const PlacementConstraints& constraints) {
  const std::vector<Device>& devices = problem.cluster.devices();
  const auto gpu =
      std::ranges::find_if(devices, [](const Device& device) { return device.spec.is_gpu(); });
  Placement placement = constraints.placement();
  for (NodeId node = 0; node < std::ssize(placement.nodes); ++node) {
    const bool takes_gpu = gpu != devices.end() && problem.typed.kernels(node)[DeviceSpec::kGpu];
    placement.nodes[node].device = takes_gpu ? static_cast<DeviceId>(gpu - devices.begin()) : 0;
  }
  return {problem.shaped, problem.cluster, placement, problem.has_inlined_calls()};
}

// The search would put all that is too large on a GPU of unknown size, and call that fitting.
void require_all_gpus_or_none(const Cluster& cluster, const Capacities& capacities) {
  DeviceId sized = kNoDevice, unsized = kNoDevice;
  for (DeviceId device = 0; device < std::ssize(cluster.devices()); ++device) {
    if (cluster.devices()[device].spec[DeviceSpec::kType] == DeviceSpec::kGpu)
      (capacities.capacity(device) ? sized : unsized) = device;
  }
  if (sized == kNoDevice || unsized == kNoDevice) return;
  throw Error("optimize",
              fmt::format("{} has a capacity, but {} has none", cluster.short_name(sized),
                          cluster.short_name(unsized)),
              "give every GPU one, with --gpu CARD or --budget GPU=SIZE");
}

}  // namespace

SearchSpace::SearchSpace(const Problem& of_problem, const PlacementConstraints& of_constraints)
    : problem(of_problem),
      constraints(of_constraints),
      machine(problem.cluster, problem.hardware),
      capacities(problem.cluster, problem.memory.capacity),
      together(on_one_processor(problem, constraints)),
      model(together, problem.steps.front(), problem.time_question(machine)),
      variables(problem.typed.framework().list_variables(
          {problem.shaped, problem.cluster, constraints.placement(), problem.has_inlined_calls()})),
      units(form_units(problem, constraints, model.work(), variables, capacities)),
      proposals(balance_servers(problem, constraints, units)),
      layers(find_layers(model.work(), units)),
      tasks(contracted(short_tasks(model, units))) {
  require_all_gpus_or_none(problem.cluster, capacities);
  std::set<Choices::Id> sets;
  for (UnitId unit = 0; unit < units.size(); ++unit) {
    if (!units.all[unit].matters || units.devices(unit).size() < 2) continue;
    movable.push_back(unit);
    sets.insert(units.all[unit].choices);
  }
  std::set<DeviceId> gpus, cpus;
  for (const Choices::Id set : sets) {
    for (const DeviceId device : units.choices[set])
      (machine.is_gpu(device) ? gpus : cpus).insert(device);
  }
  if (gpus.empty()) gpus = cpus.empty() ? std::set<DeviceId>{0} : cpus;
  processors.assign(gpus.begin(), gpus.end());
}

DeviceId SearchSpace::nearest(UnitId unit, DeviceId wanted) const {
  if (units.allows(unit, wanted)) return wanted;
  const auto distance = [&](DeviceId device) {
    return std::pair(machine.is_gpu(device) != machine.is_gpu(wanted),
                     machine.host(device) != machine.host(wanted));
  };
  return *std::ranges::min_element(
      units.devices(unit), [&](DeviceId a, DeviceId b) { return distance(a) < distance(b); });
}

Assignment SearchSpace::all_on(DeviceId device) const {
  Assignment assignment;
  for (UnitId unit = 0; unit < units.size(); ++unit) assignment.push_back(nearest(unit, device));
  return assignment;
}

std::vector<DeviceId> SearchSpace::node_devices(const Assignment& assignment) const {
  return transformed(units.of_placed, [&](const UnitId unit) { return assignment[unit]; });
}

}  // namespace graphplace::optimize
