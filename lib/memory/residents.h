#pragma once

#include <vector>

#include "memory/memory.h"

// What outlives a step. `devices` is indexed by DeviceId.
namespace graphplace {

// Every variable of the graph, whether or not a step reads it.
void charge_variables(const ShapedGraph& shaped, const Placement& placement,
                      std::vector<DeviceMemory>& devices);

// The queues, tables and other resources that the step uses. A queue counts as full.
void charge_resources(const ShapedGraph& shaped, const Placement& placement, const Step& step,
                      std::vector<DeviceMemory>& devices);

// Whether the node's outputs only refer to a variable or another resource.
bool makes_handle(const TypedGraph& typed, NodeId node);

}  // namespace graphplace
