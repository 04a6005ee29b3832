#include "analysis/memory/step_memory.h"

#include <algorithm>

#include "analysis/memory/executor.h"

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

void charge_inputs_and_constants(const Holdings& holdings, const Step& step,
                                 std::vector<DeviceMemory>& devices) {
  const PlacedGraph& placed = holdings.placed;
  const Graph& graph = placed.graph();
  for (const NodeId node : step.nodes) {
    if (placed.shaped().shapes.dead[node]) continue;
    const bool is_input = step.fed[node] || graph.role(node) == Role::input;
    if (!is_input && graph.role(node) != Role::constant) continue;
    for (int32_t slot = 0; slot < placed.typed().output_count(node); ++slot) {
      devices[placed.home({node, slot})].charge(
          is_input ? &DeviceMemory::inputs : &DeviceMemory::constants,
          holdings.sizes.of({node, slot}), {node, slot});
    }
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
void add_run(const Holdings& holdings, const Step& step, StepMemory& result) {
  const ShapedGraph& shaped = holdings.placed.shaped();
  std::vector<DeviceMemory>& devices = result.devices;
  charge_inputs_and_constants(holdings, step, devices);
  charge_hidden_work(holdings, step, devices);

  const Framework& framework = shaped.typed.framework();
  const auto executor =
      framework.executor({holdings.placed, holdings.sizes, holdings.is_gradient, step});
  const BranchCases cases = framework.find_branch_cases(shaped, step);
  bool is_exact = cases.are_all;
  for (const BranchChoices& choices : cases.tried) {
    const AllocationTrace trace = executor->run(choices, Extent::least);
    std::vector<Activity> activities = activities_of(trace, devices.size());
    keep_larger(result.transfers, trace);
    for (size_t i = 0; i < devices.size(); ++i) {
      Activity& activity = activities[i];
      devices[i].left_out.add(activity.left_out);
      is_exact &= activity.left_out.tensors.empty();
      if (activity.peak.least >= devices[i].activity.peak.least)
        devices[i].activity = std::move(activity);
    }
  }
  // Iterations that overlap can hold more than one does.
  for (LoopId loop = 1; loop < shaped.shapes.loops.size(); ++loop)
    is_exact &= shaped.shapes.iterations[loop].most == shaped.shapes.iterations[loop].least;
  if (is_exact) return;

  for (const BranchChoices& choices : cases.are_all ? cases.tried : std::vector{cases.widest}) {
    const auto activities = activities_of(executor->run(choices, Extent::most), devices.size());
    for (size_t i = 0; i < devices.size(); ++i) {
      const Activity& activity = activities[i];
      std::optional<int64_t>& most = devices[i].activity.peak.most;
      devices[i].left_out.add(activity.left_out);
      most = most && activity.left_out.unbounded.empty()
                 ? std::optional(std::max(*most, activity.peak.least))
                 : std::nullopt;
    }
  }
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
      is_gradient(graph.graph().size()),
      residents(graph.cluster().devices().size()) {}

Holdings::Holdings(const PlacedGraph& graph, const TensorSizes& tensors,
                   const std::vector<Variable>& all)
    : placed(graph),
      sizes(tensors),
      variables(all),
      resources(graph.typed().framework().find_resources(graph.shaped(), tensors)),
      is_gradient(graph.graph().framework().after_gradients(graph.graph())),
      residents(graph.cluster().devices().size()) {
  for (const Variable& variable : variables) {
    const DeviceId home =
        variable.dtype == DType::string ? placed.home({variable.node, 0}) : variable.device;
    residents[home].charge(variable.slot_of ? &DeviceMemory::slots : &DeviceMemory::weights,
                           variable_size(placed.shaped(), sizes, variable.node),
                           {variable.node, 0});
  }
  for (const Resource& resource : resources) {
    if (resource.kind != Resource::Kind::table) continue;
    DeviceMemory& memory = residents[placed.device(resource.node)];
    memory.charge(&DeviceMemory::tables, resource.size, {resource.node, 0});
    memory.tables += Size::at_most(resource.overhead);
  }
  runners = count_runners(*this);
}

StepMemory count_step(const Holdings& holdings, const Step& step) {
  StepMemory result{&step, holdings.residents};
  charge_queues_and_datasets(holdings, step, result.devices);
  add_run(holdings, step, result);
  return result;
}

std::vector<int64_t> library_workspace(const Holdings& holdings, const Step& step) {
  constexpr int64_t kMatrixWorkspace = 32 << 20;
  const PlacedGraph& placed = holdings.placed;
  const Graph& graph = placed.graph();
  std::vector<int64_t> bytes(placed.cluster().devices().size());
  for (const NodeId node : step.nodes) {
    if (!placed.is_gpu(placed.device(node))) continue;
    int64_t& largest = bytes[placed.device(node)];
    const Library library = graph.record(node).library;
    if (library == Library::blas) largest = std::max(largest, kMatrixWorkspace);
    if (library != Library::dnn) continue;
    // Room for each operand in another layout.
    Size operands;
    for (const Port& input : graph.data_inputs(node)) operands += holdings.sizes.of(input);
    if (placed.typed().output_count(node) > 0) operands += holdings.sizes.of({node, 0});
    largest = std::max(largest, operands.least);
  }
  return bytes;
}

}  // namespace graphplace
