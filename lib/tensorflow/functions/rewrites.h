#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensorflow/functions/calls.h"
#include "tensorflow/functions/function_body.h"
#include "tensorflow/functions/work_graph.h"

// Each replaces one node as TensorFlow does, down to the names and the order of what it adds. The
// driver in lower.cc has checked that the node fits its functions.
namespace graphplace::tf::functions {

// A function, and where a node names it.
struct Callee {
  NodeId owner;
  std::string_view attr;
  int32_t position = 0;
  FunctionId function;
  std::string_view name;
  std::string bindings;
  const FunctionBody* body;
};

// A call that a lowered If, While or Case leaves to be inlined in its turn.
struct BranchCall {
  NodeId node;
  Callee callee;
};

// On one device, the body's own requests do not count.
enum class DeviceScope : uint8_t { one_device, many_devices };

void inline_call(WorkGraph& work, NodeId call, const Callee& callee, DeviceScope spread,
                 const FunctionLibrary& library);

// `branches` are then and else; a Case's in order; or a While's condition and body.
std::vector<BranchCall> lower_if(WorkGraph& work, NodeId node, const std::vector<Callee>& branches,
                                 DType predicate);
std::vector<BranchCall> lower_case(WorkGraph& work, NodeId node,
                                   const std::vector<Callee>& branches);
std::vector<BranchCall> lower_while(WorkGraph& work, NodeId node,
                                    const std::vector<Callee>& branches);

// For each node, whether several turns of a loop may run it at once.
std::vector<bool> in_parallel_loops(const WorkGraph& work);
void expand_accumulate(WorkGraph& work, NodeId node, bool in_parallel_loop);
void expand_parallel_concat(WorkGraph& work, NodeId node);

// Makes a call that is about to be inlined still run as a whole: it starts when all its arguments
// are there, and holds them until all its results are.
void fence_call(WorkGraph& work, NodeId call, const FunctionBody& body);

}  // namespace graphplace::tf::functions
