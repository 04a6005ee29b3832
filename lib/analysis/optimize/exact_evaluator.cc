#include "analysis/optimize/exact_evaluator.h"

#include <set>
#include <tuple>

#include "base/containers.h"

namespace graphplace::optimize {
namespace {

// In any step. Of a cluster without GPUs, the fullest device.
Size fullest_gpu(const MemoryAudit& audit, const Cluster& cluster,
                 Size (DeviceMemory::*figure)() const) {
  const auto is_gpu = [](const Device& device) {
    return device.spec[DeviceSpec::kType] == DeviceSpec::kGpu;
  };
  const bool has_gpu = std::ranges::any_of(cluster.devices(), is_gpu);
  Size fullest;
  for (const StepMemory& step : audit.steps) {
    for (const DeviceMemory& memory : step.devices) {
      if (is_gpu(cluster.devices()[memory.device]) == has_gpu)
        fullest = Size::larger(fullest, (memory.*figure)());
    }
  }
  return fullest;
}

// What the runtime makes of a graph depends on where its nodes are.
double seconds_of(const SearchSpace& space, const PlacedGraph& placed) {
  const Problem& problem = space.problem;
  const RuntimeSettings& settings = problem.memory.runtime->settings();
  if (!settings.optimizes && settings.compilation == Compilation::none)
    return space.model.seconds(placed);
  return StepModel(placed, problem.steps.front(), problem.time_question(space.machine))
      .seconds(placed);
}

int64_t count_devices(const SearchSpace& space, const PlacedGraph& placed) {
  std::set<DeviceId> gpus, cpus;
  for (NodeId node = 0; node < placed.graph().size(); ++node) {
    if (space.model.work().of(node).is_kernel || placed.graph().is_variable(node)) {
      (placed.is_gpu(placed.device(node)) ? gpus : cpus).insert(placed.device(node));
    }
  }
  return std::ssize(space.machine.is_gpu(space.processors[0]) || !gpus.empty() ? gpus : cpus);
}

}  // namespace

bool Evaluation::is_better_than(const Evaluation& other) const {
  const auto rank = [](const Figures& of) {
    return std::tuple(!of.is_placed, !of.fits(), of.shortfall, of.seconds);
  };
  return rank(figures) < rank(other.figures);
}

Evaluation evaluate_exactly(const SearchSpace& space, std::vector<DeviceId> devices) {
  const Problem& problem = space.problem;
  Placement placement;
  placement.nodes.reserve(devices.size());
  for (const DeviceId device : devices) placement.nodes.push_back({device});
  const PlacedGraph placed(problem.shaped, problem.cluster, placement, problem.has_inlined_calls());
  Evaluation exact{
      .devices = std::move(devices),
      .memory = count_memory(problem.memory_question(placement), problem.shaped.shapes)};
  exact.figures = {true,
                   exact.memory.verdict.value_or(Verdict::fits),
                   seconds_of(space, placed),
                   fullest_gpu(exact.memory, problem.cluster, &DeviceMemory::total),
                   fullest_gpu(exact.memory, problem.cluster, &DeviceMemory::needed),
                   0,
                   count_devices(space, placed)};
  for (const StepMemory& step : exact.memory.steps) {
    for (const Pool& pool : step.pools)
      exact.figures.shortfall = std::max(exact.figures.shortfall, bytes_over(pool));
  }
  return exact;
}

Evaluation evaluate_exactly(const SearchSpace& space, const Plan& plan) {
  const Problem& problem = space.problem;
  const Requests requests = problem.typed.framework().apply_plan(problem.typed.model(), plan,
                                                                 problem.cluster.job_sizes());
  const Placement placement =
      problem.typed.framework().place({problem.typed, requests, problem.cluster, problem.soft});
  if (!requests.diagnostics.errors.empty() || !placement.diagnostics.errors.empty()) return {};
  std::vector<DeviceId> devices =
      transformed(placement.nodes, [&](const Decision& decision) { return decision.device; });
  return evaluate_exactly(space, std::move(devices));
}

int64_t work_of_audit(const SearchSpace& space) {
  constexpr int64_t kWorkOfAuditedTask = 100;
  return kWorkOfAuditedTask * space.model.tasks().size();
}

Evaluation realised(const SearchSpace& space, FastEvaluator& evaluator,
                    const Assignment& assignment) {
  evaluator.count_work(work_of_audit(space));
  const std::vector<DeviceId> devices = space.node_devices(assignment);
  return space.constraints.has_unreachable_nodes()
             ? evaluate_exactly(space, parsed(write_plan(space, devices, Fidelity::nodes)))
             : evaluate_exactly(space, devices);
}

}  // namespace graphplace::optimize
