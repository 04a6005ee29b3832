#include "analysis/optimize/optimize.h"

#include <array>
#include <limits>
#include <map>
#include <set>

namespace graphplace::optimize {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

// For any weights, the weighted mean of the devices' busy times is at most the step. CPUs get each
// of these in turn, and GPUs 1.
constexpr std::array kCpuWeights = {0.0, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 1e3};

}  // namespace

LowerBound lower_bound(const SearchSpace& space) {
  const TaskGraph& tasks = space.model.tasks();
  const Machine& machine = space.machine;
  std::map<Choices::Id, std::set<int32_t>> kinds;
  std::set<DeviceId> devices;
  std::map<DeviceId, double> pinned;
  std::array<double, kCpuWeights.size()> weighted{};
  std::vector<double> ends(tasks.size());
  LowerBound bound;
  for (TaskId id = 0; id < tasks.size(); ++id) {
    const TaskGraph::Task& task = tasks.tasks[id];
    for (const TaskGraph::Input& input : tasks.inputs_of(id))
      ends[id] = std::max(ends[id], ends[tasks.values[input.value].producer]);
    if (!task.is_kernel) continue;
    const UnitId unit = space.units.of_shaped[task.node];
    const auto [entry, is_new] = kinds.try_emplace(space.units.all[unit].choices);
    for (size_t i = 0; is_new && i < space.units.devices(unit).size(); ++i) {
      const DeviceId device = space.units.devices(unit)[i];
      // The body of a call runs on the host what a GPU cannot.
      for (const DeviceId each :
           {device, space.problem.has_inlined_calls() ? machine.host(device) : device}) {
        entry->second.insert(machine.kind(each));
        devices.insert(each);
      }
    }
    double on_cpu = kNever, on_gpu = kNever;
    for (const int32_t kind : entry->second) {
      double& fastest = machine.kinds()[kind].is_gpu ? on_gpu : on_cpu;
      fastest = std::min(fastest, space.model.times().seconds(task.node, kind) * task.weight);
    }
    bound.critical_path = std::max(bound.critical_path, ends[id] += std::min(on_cpu, on_gpu));
    for (size_t i = 0; i < weighted.size(); ++i)
      weighted[i] += on_cpu == kNever ? on_gpu : std::min(on_gpu, on_cpu * kCpuWeights[i]);
    if (space.units.devices(unit).size() == 1 && entry->second.size() == 1)
      pinned[space.units.devices(unit)[0]] += std::min(on_cpu, on_gpu);
  }
  for (size_t i = 0; i < weighted.size(); ++i) {
    double total = 0;
    for (const DeviceId device : devices) total += machine.is_gpu(device) ? 1 : kCpuWeights[i];
    if (total > 0) bound.shared_work = std::max(bound.shared_work, weighted[i] / total);
  }
  for (const auto& entry : pinned) bound.shared_work = std::max(bound.shared_work, entry.second);
  return bound;
}

}  // namespace graphplace::optimize
