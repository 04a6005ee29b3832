#include "memory/step_memory.h"

#include <algorithm>

#include "memory/executor.h"

namespace graphplace {
namespace {

void charge_residents(const Holdings& holdings, const Step& step,
                      std::vector<DeviceMemory>& devices) {
  const PlacedGraph& placed = holdings.placed;
  const Graph& graph = placed.graph();
  for (const Variable& variable : holdings.variables) {
    const DeviceId home =
        variable.dtype == DType::string ? placed.home({variable.node, 0}) : variable.device;
    devices[home].charge(variable.slot_of ? &DeviceMemory::slots : &DeviceMemory::weights,
                         variable_size(placed.shaped(), holdings.sizes, variable.node),
                         {variable.node, 0});
  }
  for (const Resource* resource : resources_of(step, graph, holdings.resources)) {
    DeviceMemory& memory = devices[placed.device(resource->node)];
    memory.charge(resource->kind == Resource::Kind::table   ? &DeviceMemory::tables
                  : resource->kind == Resource::Kind::queue ? &DeviceMemory::queues
                                                            : &DeviceMemory::datasets,
                  resource->size, {resource->node, 0});
    memory.tables += Size::at_most(resource->overhead);
  }
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (!step.runs[node] || placed.shaped().shapes.dead[node]) continue;
    const std::string_view op = graph.op(node);
    const bool is_input = step.fed[node] || op == "Placeholder" || op == "PlaceholderV2";
    if (!is_input && op != "Const" && op != "HostConst") continue;
    for (int32_t slot = 0; slot < placed.typed().output_count(node); ++slot) {
      devices[placed.home({node, slot})].charge(
          is_input ? &DeviceMemory::inputs : &DeviceMemory::constants,
          holdings.sizes.of({node, slot}), {node, slot});
    }
  }
}

// Leaves one transfer for each two devices, in their order.
void keep_larger(std::vector<Transfer>& kept, const std::vector<Transfer>& others) {
  const auto ends = [](const Transfer& each) { return std::pair(each.from, each.to); };
  kept.insert(kept.end(), others.begin(), others.end());
  std::stable_sort(kept.begin(), kept.end(), [&](const Transfer& a, const Transfer& b) {
    return std::pair(ends(a), b.bytes) < std::pair(ends(b), a.bytes);
  });
  const auto have_same_ends = [&](const Transfer& a, const Transfer& b) {
    return ends(a) == ends(b);
  };
  kept.erase(std::unique(kept.begin(), kept.end(), have_same_ends), kept.end());
}

}  // namespace

StepMemory count_step(const Holdings& holdings, const Step& step) {
  const ShapedGraph& shaped = holdings.placed.shaped();
  StepMemory result{&step, std::vector<DeviceMemory>(holdings.placed.cluster().devices().size())};
  std::vector<DeviceMemory>& devices = result.devices;
  charge_residents(holdings, step, devices);

  const BufferRules rules(shaped, step);
  const Wiring wiring(holdings.placed, step);
  const Stage stage{holdings.placed, holdings.sizes, holdings.is_gradient, step, rules, wiring};
  const Routes routes = find_routes(shaped, step);
  bool is_exact = routes.are_all;
  for (const Route& route : routes.tried) {
    Play run = play(stage, route, Extent::least);
    keep_larger(result.transfers, run.transfers);
    for (size_t i = 0; i < devices.size(); ++i) {
      Activity& activity = run.activities[i];
      devices[i].left_out.add(activity.left_out);
      is_exact &= activity.left_out.tensors.empty();
      if (activity.peak.least >= devices[i].activity.peak.least)
        devices[i].activity = std::move(activity);
    }
  }
  // Turns that overlap can hold more than one does.
  for (LoopId loop = 1; loop < shaped.shapes.loops.size(); ++loop)
    is_exact &= shaped.shapes.turns[loop].most == shaped.shapes.turns[loop].least;
  if (is_exact) return result;

  for (const Route& route : routes.are_all ? routes.tried : std::vector{routes.widest}) {
    const Play run = play(stage, route, Extent::most);
    for (size_t i = 0; i < devices.size(); ++i) {
      const Activity& activity = run.activities[i];
      std::optional<int64_t>& most = devices[i].activity.peak.most;
      devices[i].left_out.add(activity.left_out);
      most = most && activity.left_out.unbounded.empty()
                 ? std::optional(std::max(*most, activity.peak.least))
                 : std::nullopt;
    }
  }
  return result;
}

std::vector<int64_t> library_workspace(const Holdings& holdings, const Step& step) {
  constexpr int64_t kMatrixWorkspace = 32 << 20;
  const PlacedGraph& placed = holdings.placed;
  const Graph& graph = placed.graph();
  std::vector<int64_t> bytes(placed.cluster().devices().size());
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (!step.runs[node] || !placed.is_gpu(placed.device(node))) continue;
    int64_t& largest = bytes[placed.device(node)];
    const std::string_view op = graph.op(node);
    if (op.find("MatMul") != std::string_view::npos || op == "Einsum")
      largest = std::max(largest, kMatrixWorkspace);
    if (op.find("Conv") == std::string_view::npos && !op.starts_with("CudnnRNN")) continue;
    // Room for each operand in another layout.
    Size operands;
    for (const Port& input : graph.data_inputs(node)) operands += holdings.sizes.of(input);
    if (placed.typed().output_count(node) > 0) operands += holdings.sizes.of({node, 0});
    largest = std::max(largest, operands.least);
  }
  return bytes;
}

}  // namespace graphplace
