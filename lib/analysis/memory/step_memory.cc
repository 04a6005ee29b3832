#include "analysis/memory/step_memory.h"

#include <algorithm>

#include "analysis/memory/executor.h"
#include "analysis/memory/recomputation.h"

namespace graphplace {
namespace {

const std::vector<Variable> kNoVariables;

// The queues and iterators that the step reads or that feed those.
std::vector<const Resource*> resources_of(const Step& step, const Graph& graph,
                                          const std::vector<Resource>& resources) {
  std::vector<const Resource*> used;
  std::vector<bool> is_used(resources.size()), feeds_step(resources.empty() ? 0 : graph.size());
  std::vector<NodeId> feeders;
  for (size_t count = SIZE_MAX; count != used.size();) {
    count = used.size();
    for (size_t i = 0; i < resources.size(); ++i) {
      const Resource& resource = resources[i];
      const auto runs = [&](NodeId node) { return step.runs[node] || feeds_step[node]; };
      if (is_used[i] || resource.kind == Resource::Kind::table ||
          std::ranges::none_of(resource.users, runs)) {
        continue;
      }
      is_used[i] = true;
      used.push_back(&resource);
      feeders.insert(feeders.end(), resource.feeders.begin(), resource.feeders.end());
    }
    if (!feeders.empty()) feeds_step = graph.upstream(feeders);
  }
  return used;
}

void charge_queues_and_datasets(const Holdings& holdings, const Step& step,
                                std::vector<DeviceMemory>& devices) {
  for (const Resource* resource : resources_of(step, holdings.placed.graph(), holdings.resources)) {
    devices[holdings.placed.device(resource->node)].charge(
        resource->kind == Resource::Kind::queue ? &DeviceMemory::queues : &DeviceMemory::datasets,
        resource->size, {resource->node, 0});
    for (const NodeId feeder : resource->feeders) {
      const auto runner = holdings.runners.find(feeder);
      if (runner == holdings.runners.end() || step.runs[feeder]) continue;
      for (size_t i = 0; i < devices.size(); ++i) {
        devices[i].queues += runner->second[i].queues;
        devices[i].left_out.add(runner->second[i].left_out);
      }
    }
  }
}

// What one way through a step asks of an allocator.
struct Need {
  int64_t peak = 0;
  Overhead overhead;

  int64_t total() const { return saturating_sum(peak, overhead.total()); }
};

// Adds those of each GPU to `buffers`.
void charge_inputs_and_constants(const Holdings& holdings, const StepGraph& step,
                                 std::vector<DeviceMemory>& devices,
                                 std::vector<std::vector<Holding>>& buffers) {
  const PlacedGraph& placed = holdings.placed;
  for (const NodeId node : step.nodes()) {
    if (placed.shaped().shapes.dead[node]) continue;
    const bool is_input = step.step().fed[node] || placed.graph().role(node) == Role::input;
    if (!is_input && !step.is_constant(node)) continue;
    for (int32_t slot = 0; slot < placed.typed().output_count(node); ++slot) {
      const Port tensor{node, slot};
      const DeviceId home = placed.home(tensor);
      const Size size = holdings.sizes.of(tensor);
      devices[home].charge(is_input ? &DeviceMemory::inputs : &DeviceMemory::constants, size,
                           tensor);
      if (placed.is_gpu(home))
        buffers[home].push_back({tensor, size.most.value_or(size.least), is_input});
    }
  }
}

// Keeps what the trace needs of each device, if it is more than an earlier trace did.
void add_overheads(const Holdings& holdings, const AllocationTrace& trace,
                   const std::vector<Activity>& activities,
                   const std::vector<std::vector<Holding>>& buffers, std::vector<Need>& needs) {
  for (DeviceId device = 0; device < std::ssize(needs); ++device) {
    if (activities[device].peak.least == 0 && buffers[device].empty()) continue;
    int64_t peak = activities[device].peak.least;
    for (const Holding& holding : buffers[device]) peak = saturating_sum(peak, holding.bytes);
    const Need need{
        peak, holdings.runtime.overhead({holdings.placed.shaped(), trace, device, buffers[device],
                                         holdings.placed.is_gpu(device), peak})};
    if (need.total() >= needs[device].total()) needs[device] = need;
  }
}

// A function that cannot be seen into also works where its variables are.
void charge_hidden_work(const Holdings& holdings, const Step& step,
                        std::vector<DeviceMemory>& devices) {
  const PlacedGraph& placed = holdings.placed;
  for (const NodeId node : step.nodes) {
    if (!placed.typed().hides_its_work(node) || placed.shaped().shapes.dead[node]) continue;
    std::set<DeviceId> homes;
    for (const Port& input : placed.graph().data_inputs(node)) {
      const NodeId owner = placed.shaped().facts(input).handle_of;
      if (owner != kNoNode && placed.graph().is_variable(owner)) homes.insert(placed.device(owner));
    }
    homes.erase(placed.device(node));
    for (const DeviceId home : homes) {
      devices[home].charge(&DeviceMemory::datasets, Size::exactly(holdings.sizes.given(node)),
                           {node, 0});
    }
  }
}

// Leaves one transfer for each two devices, in their order.
void keep_larger(std::vector<Transfer>& kept, const AllocationTrace& trace) {
  const auto ends = [](const Transfer& each) { return std::pair(each.from, each.to); };
  for (const auto& entry : trace.transfers) kept.push_back(entry.second);
  std::ranges::stable_sort(kept, [&](const Transfer& a, const Transfer& b) {
    return std::pair(ends(a), b.bytes) < std::pair(ends(b), a.bytes);
  });
  const auto have_same_ends = [&](const Transfer& a, const Transfer& b) {
    return ends(a) == ends(b);
  };
  kept.erase(std::unique(kept.begin(), kept.end(), have_same_ends), kept.end());
}

// Adds what the step itself takes and makes.
void add_run(const Holdings& holdings, const Step& step, StepMemory& result,
             DeviceId recomputes_on = kNoDevice) {
  const ShapedGraph& shaped = holdings.placed.shaped();
  std::vector<DeviceMemory>& devices = result.devices;
  const StepGraph graph = holdings.runtime.prepare(holdings.sized(), step);
  std::vector<std::vector<Holding>> buffers = holdings.buffers;
  charge_inputs_and_constants(holdings, graph, devices, buffers);
  charge_hidden_work(holdings, step, devices);
  result.is_compiled_whole = graph.is_compiled_whole;

  const Framework& framework = shaped.typed.framework();
  const StepSetting setting{holdings.sized(), graph};
  const auto executor = framework.executor(setting);
  const auto run = [&](const BranchChoices& choices, Extent extent) {
    AllocationTrace trace = executor->run(choices, extent);
    if (recomputes_on != kNoDevice)
      devices[recomputes_on].recomputed = recompute_at_peak(setting, recomputes_on, trace);
    return trace;
  };
  const BranchCases cases = framework.find_branch_cases(shaped, graph);
  std::vector<Need> needs(devices.size());
  bool is_exact = cases.are_all;
  // Iterations that overlap can hold more than one does.
  for (LoopId loop = 1; loop < shaped.shapes.loops.size(); ++loop)
    is_exact &= shaped.shapes.iterations[loop].most == shaped.shapes.iterations[loop].least;
  for (const BranchChoices& choices : cases.tried) {
    const AllocationTrace trace = run(choices, Extent::least);
    std::vector<Activity> activities = activities_of(trace, devices.size());
    keep_larger(result.transfers, trace);
    is_exact &= trace.left_out.empty();
    if (is_exact) add_overheads(holdings, trace, activities, buffers, needs);
    for (const auto& [device, bytes] : trace.workspaces)
      devices[device].workspace_bytes = std::max(devices[device].workspace_bytes, bytes);
    for (size_t i = 0; i < devices.size(); ++i) {
      Activity& activity = activities[i];
      devices[i].left_out.add(activity.left_out);
      if (activity.peak.least >= devices[i].activity.peak.least)
        devices[i].activity = std::move(activity);
    }
  }
  for (const BranchChoices& choices : is_exact        ? std::vector<BranchChoices>()
                                      : cases.are_all ? cases.tried
                                                      : std::vector{cases.widest}) {
    const AllocationTrace trace = run(choices, Extent::most);
    const auto activities = activities_of(trace, devices.size());
    add_overheads(holdings, trace, activities, buffers, needs);
    for (size_t i = 0; i < devices.size(); ++i) {
      const Activity& activity = activities[i];
      std::optional<int64_t>& most = devices[i].activity.peak.most;
      devices[i].left_out.add(activity.left_out);
      most = most && activity.left_out.unbounded.empty()
                 ? std::optional(std::max(*most, activity.peak.least))
                 : std::nullopt;
    }
  }
  for (size_t i = 0; i < devices.size(); ++i) devices[i].overhead = needs[i].overhead;
}

std::map<NodeId, std::vector<DeviceMemory>> count_runners(const Holdings& holdings) {
  const Model& model = holdings.placed.typed().model();
  std::map<NodeId, int64_t> threads;
  for (const NodeId node : model.queue_runner_ops) ++threads[node];
  std::optional<StepMaker> maker;
  std::map<NodeId, std::vector<DeviceMemory>> runners;
  for (const Resource& resource : holdings.resources) {
    for (const NodeId feeder : resource.threads) {
      if (!maker) maker.emplace(model);
      StepMemory run{.devices = std::vector<DeviceMemory>(holdings.residents.size())};
      add_run(holdings, maker->step("", "", {feeder}), run);
      for (DeviceMemory& memory : run.devices) {
        memory.queues = memory.constants + (memory.inputs + memory.activity.peak) *
                                               std::max<int64_t>(threads[feeder], 1);
      }
      runners[feeder] = std::move(run.devices);
    }
  }
  return runners;
}

}  // namespace

Holdings::Holdings(const PlacedGraph& graph, const TensorSizes& tensors)
    : placed(graph),
      sizes(tensors),
      variables(kNoVariables),
      runtime(kAsWritten),
      is_gradient(graph.graph().size()),
      residents(graph.cluster().devices().size()),
      buffers(residents.size()) {}

Holdings::Holdings(const PlacedGraph& graph, const TensorSizes& tensors,
                   const std::vector<Variable>& all, const Runtime& of_runtime,
                   const Capacities& of_capacities, std::span<const Step> steps)
    : placed(graph),
      sizes(tensors),
      variables(all),
      runtime(of_runtime),
      capacities(&of_capacities),
      resources(graph.typed().framework().find_resources(graph.shaped(), tensors)),
      is_gradient(graph.graph().framework().after_gradients(graph.graph())),
      residents(graph.cluster().devices().size()),
      buffers(residents.size()) {
  const auto keep = [&](DeviceId home, Size DeviceMemory::*part, Size size, Port tensor) {
    residents[home].charge(part, size, tensor);
    if (placed.is_gpu(home))
      buffers[home].push_back({tensor, size.most.value_or(size.least), false});
  };
  for (const Variable& variable : variables) {
    const DeviceId home =
        variable.dtype == DType::string ? placed.home({variable.node, 0}) : variable.device;
    keep(home, variable.slot_of ? &DeviceMemory::slots : &DeviceMemory::weights,
         variable_size(placed.shaped(), sizes, variable.node), {variable.node, 0});
  }
  for (const Port& constant : runtime.leftovers(sized(), steps))
    keep(placed.home(constant), &DeviceMemory::constants, sizes.of(constant), constant);
  for (const Resource& resource : resources) {
    if (resource.kind != Resource::Kind::table) continue;
    DeviceMemory& memory = residents[placed.device(resource.node)];
    memory.charge(&DeviceMemory::tables, resource.size, {resource.node, 0});
    memory.tables += Size::at_most(resource.overhead);
  }
  runners = count_runners(*this);
}

StepMemory count_step(const Holdings& holdings, const Step& step, DeviceId recomputes_on) {
  StepMemory result{&step, holdings.residents};
  charge_queues_and_datasets(holdings, step, result.devices);
  add_run(holdings, step, result, recomputes_on);
  return result;
}

}  // namespace graphplace
