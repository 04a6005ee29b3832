#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/memory/step_memory.h"

// Several runs of a step at once. Each takes the figures of one, for every device of the cluster.
namespace graphplace {

// `count` requests in flight over one copy of the variables, constants and resources.
void run_concurrently(StepMemory& step, int64_t count);

// Each task of the job runs the step as the one that the graph names does. Throws Error.
void replicate(StepMemory& step, const Holdings& holdings, const std::string& job);

// The job's tasks in use. Throws Error if there is no such job, or if a step that is no chore uses
// several.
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
