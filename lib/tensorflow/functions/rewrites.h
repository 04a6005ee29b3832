#pragma once

#include <vector>

#include "tensorflow/functions/work_graph.h"

// Each replaces one node as TensorFlow does, down to the names and the order of what it adds. The
// driver in lower.cc has checked that the node fits its functions.
namespace graphplace::tf::functions {

// With `on_one_device`, the body's own requests do not count.
void inline_call(WorkGraph& work, NodeId call, const Callee& callee, bool on_one_device);

// An If, whose branches are then and else, or a Case. `selector` is the type of its first input.
void lower_choice(WorkGraph& work, NodeId node, const std::vector<Callee>& branches,
                  DType selector);
void lower_while(WorkGraph& work, NodeId node, const Callee& condition, const Callee& body);

// For each node, whether several iterations of a loop may run it at once.
std::vector<bool> in_parallel_loops(const WorkGraph& work);
void expand_accumulate(WorkGraph& work, NodeId node, bool in_parallel_loop);
void expand_parallel_concat(WorkGraph& work, NodeId node);

// Makes a call that is about to be inlined still run as a whole: it starts when all its arguments
// are there, and holds them until all its results are. `gpu_variant` is empty, or the value of
// kGpuVariantAttr.
void fence_call(WorkGraph& work, NodeId call, const FunctionBody& body,
                std::string_view gpu_variant);

}  // namespace graphplace::tf::functions
