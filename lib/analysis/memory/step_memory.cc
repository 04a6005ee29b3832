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
