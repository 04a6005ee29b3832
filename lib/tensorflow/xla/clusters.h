#pragma once

#include <vector>

#include "analysis/memory/runtime.h"
#include "tensorflow/catalog/catalog_graph.h"

namespace graphplace::tf::xla {

// For a node of the graph that runs: what is left of the outermost call around it that is marked
// for XLA. Else kNoNode.
NodeId compiled_call_around(const Model& executed, NodeId node);

// Whether XLA can compile a node of that graph. With `is_in_fit`, the graph was not traced for XLA,
// and the node counts as what `model.fit` would trace in its place.
XlaKernel find_kernel(const TypedGraph& typed, NodeId node, bool is_gpu, bool is_in_fit);

// By StepGraph::index, the device for which `model.fit` would try to compile each node. It is
// kNoDevice for the input pipeline.
std::vector<DeviceId> devices_in_fit(const PlacedGraph& placed, const StepGraph& step);

// Adds the step's compiled calls, each with what is compiled.
void add_clusters(const PlacedGraph& placed, Compilation compilation, StepGraph& step);

}  // namespace graphplace::tf::xla
