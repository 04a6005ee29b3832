#include "analysis/optimize/exact_evaluator.h"

#include <set>

namespace graphplace::optimize {
namespace {

// What each unit needs wherever it is: its variables, and the largest tensor that it must hold.
std::vector<int64_t> least_bytes(const SearchSpace& space) {
  const StepWork& work = space.model.work();
  const TypedGraph& typed = work.shaped().typed;
  std::vector<int64_t> bytes(space.units.size());
  for (NodeId node = 0; node < typed.graph().size(); ++node) {
    if (!work.of(node).is_kernel) continue;
    const UnitId unit = space.units.of_shaped[node];
    // A product holds all its operands at once, where another kernel may overwrite one.
    int64_t held = 0;
    const auto add = [&](Port tensor) {
      const NodeId source = typed.graph().behind_identities(tensor).node;
      const int64_t size = work.sizes().of(tensor).least;
      if (typed.type(tensor).is_ref || (space.units.all[unit].variable_bytes > 0 &&
                                        source != node && space.units.of_shaped[source] == unit)) {
        return;
      }
      held = work.of(node).cost.flops ? saturating_sum(held, size) : std::max(held, size);
    };
    const auto inputs = typed.graph().data_inputs(node);
    for (const Port& input : std::set(inputs.begin(), inputs.end())) add(input);
    for (int32_t slot = 0; slot < typed.output_count(node); ++slot) add({node, slot});
    bytes[unit] = std::max(bytes[unit], held);
  }
  for (UnitId unit = 0; unit < space.units.size(); ++unit)
    bytes[unit] = saturating_sum(bytes[unit], space.units.all[unit].variable_bytes);
  return bytes;
}

// Of the devices that it may take, but for a host without a capacity if it could be on a GPU.
int64_t most_room(const SearchSpace& space, UnitId unit) {
  const bool takes_gpu = space.machine.is_gpu(space.nearest(unit, space.processors[0]));
  int64_t most = 0;
  for (const DeviceId device : space.units.devices(unit)) {
    const bool is_avoided = takes_gpu && !space.machine.is_gpu(device);
    most = std::max(most, space.capacities.usable(device).value_or(is_avoided ? 0 : INT64_MAX));
  }
  return most;
}

}  // namespace

Shortfall find_shortfall(const SearchSpace& space, FastEvaluator& evaluator,
                         const Assignment& assignment, const MemoryAudit& memory) {
  Shortfall shortfall;
  int64_t worst = 0;
  for (const StepMemory& step : memory.steps) {
    for (const Pool& pool : step.pools) {
      const int64_t over = bytes_over(pool);
      if (over <= worst) continue;
      worst = over;
      shortfall = {pool.device, step.step->name};
    }
  }
  const std::vector<double> held =
      evaluator.holdings(assignment, space.machine.memory(shortfall.device, false));
  auto culprit = static_cast<UnitId>(std::ranges::max_element(held) - held.begin());
  shortfall.group_bytes = rounded(held[culprit]);
  const std::vector<int64_t> least = least_bytes(space);
  for (UnitId unit = 0; unit < space.units.size(); ++unit) {
    if (least[unit] <= most_room(space, unit) ||
        (shortfall.is_too_large_alone && least[unit] <= shortfall.group_bytes)) {
      continue;
    }
    culprit = unit;
    shortfall.group_bytes = least[unit];
    shortfall.is_too_large_alone = true;
  }
  shortfall.is_pinned = space.units.devices(culprit).size() == 1 &&
                        space.machine.is_gpu(assignment[culprit]) &&
                        !shortfall.is_too_large_alone && space.problem.plan_source != nullptr;
  const Graph& graph = space.problem.shaped.graph();
  const NodeId chief = space.units.all[culprit].chief;
  if (chief == kNoNode) return shortfall;
  shortfall.group.emplace_back(graph.name(chief));
  const std::vector<NodeId>& roots = space.constraints.placement().groups.root;
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (node != chief &&
        roots[space.problem.placed_node(node)] == roots[space.problem.placed_node(chief)]) {
      shortfall.group.emplace_back(graph.name(node));
    }
  }
  return shortfall;
}

}  // namespace graphplace::optimize
