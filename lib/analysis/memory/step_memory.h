#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/memory/memory.h"

namespace graphplace {

// A table, a queue or an iterator: like a variable, it outlives a step.
struct Resource {
  enum class Kind : uint8_t { table, queue, dataset };

  NodeId node;
  Kind kind;
  Size size;  // When full.
  // Beside its entries, the most that a hash table's empty slots can take.
  int64_t overhead = 0;
  std::vector<NodeId> users, feeders;
  std::vector<NodeId> threads;  // The feeders that threads of their own run, beside any step.
};

// What all the steps of a graph have in common.
struct Holdings {
  // Of a dataset's function, which owns nothing.
  Holdings(const PlacedGraph& graph, const TensorSizes& tensors);
  Holdings(const PlacedGraph& graph, const TensorSizes& tensors, const std::vector<Variable>& all,
           const Runtime& of_runtime, const Capacities& of_capacities, std::span<const Step> steps);

  SizedGraph sized() const { return {placed, sizes, is_gradient, capacities, keeps_history}; }

  const PlacedGraph& placed;
  const TensorSizes& sizes;
  const std::vector<Variable>& variables;
  const Runtime& runtime;
  const Capacities* capacities = nullptr;
  bool keeps_history = false;
  std::vector<Resource> resources;
  std::vector<bool> is_gradient;
  std::vector<DeviceMemory> residents;        // The variables, tables and leftovers of each device.
  std::vector<std::vector<Holding>> buffers;  // The same one by one, for each GPU.
  // By the op that fills a queue: what its threads hold on each device, beside any step.
  std::map<NodeId, std::vector<DeviceMemory>> runners;
};

// Adds to `result` what the step itself takes and makes.
void add_run(const Holdings& holdings, const Step& step, StepMemory& result,
             DeviceId recomputes_on = kNoDevice);

// One run of the step, by one task. `devices` has every device of the cluster.
StepMemory count_step(const Holdings& holdings, const Step& step,
                      DeviceId recomputes_on = kNoDevice);

// The first causes of what is left out. `left_out` names what has no bound or, if `are_bounded`,
// what has only that. Flags quote the shapes in `stated`.
std::vector<UnknownSize> find_unknowns(const Holdings& holdings, const Shapes& stated,
                                       const std::set<Port>& left_out, bool are_bounded);

// Several runs of a step at once. Each takes the figures of one, for every device of the cluster.
// `count` requests in flight over one copy of the variables, constants and resources.
void run_concurrently(StepMemory& step, int64_t count);

// Each task of the job runs the step as the one that the graph names does. Throws Error.
void replicate(StepMemory& step, const Holdings& holdings, const std::string& job);

// The job's tasks in use. Throws Error if there is no such job, or if a step that does more than
// init, save or restore uses several.
std::vector<DeviceSpec> tasks_to_replicate(const PlacedGraph& placed, const Step& step,
                                           const std::string& job);

// For each job, the tasks that the step's nodes run on.
std::map<std::string_view, std::vector<DeviceSpec>> tasks_in_use(const PlacedGraph& placed,
                                                                 const Step& step);

// The first device of each task of the job.
std::vector<DeviceId> first_devices(const Cluster& cluster, std::string_view job);

// The variables of which all tasks of the job use one copy.
std::vector<NodeId> shared_variables(const Cluster& cluster, const std::vector<Variable>& variables,
                                     std::string_view job);

}  // namespace graphplace
