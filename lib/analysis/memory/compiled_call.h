#pragma once

#include <map>
#include <set>
#include <vector>

#include "analysis/memory/device_memory.h"

namespace graphplace {

// Nodes of a step that a compiler makes one program of. It runs as one kernel, which holds its
// inputs, its results and one block for all else.
struct CompiledCall {
  // What is compiled.
  NodeId launch = kNoNode;    // The node that stands for it, and has its device.
  std::vector<NodeId> nodes;  // In dependency order. A loop is in it whole, or not at all.
  std::vector<Port> inputs;   // What they read from outside. Variables change in place.
  std::vector<Port> results;  // What is fetched, or read from outside. Sorted.

  // What the compiler makes of it.
  int64_t block_bytes = 0;          // The best estimate, of the sizes that are known.
  int64_t bounded_block_bytes = 0;  // The same, with each size at its bound.
  int64_t most_block_bytes = 0;     // That, whatever the compiler chooses.
  // If it computes tensors again to save memory, it still needs this.
  int64_t least_block_bytes = 0;
  NodeId peak_at = kNoNode;
  std::vector<LiveTensor> live;  // In the block at its fullest. They add up to at most the block.
  LeftOut left_out;
  // The bytes that one run of each kernel moves, by the node that it ends with. Other nodes are
  // fused into those, or dropped.
  std::map<NodeId, int64_t> kernels;

  // If a history was asked for: the node of each kernel in order, with a loop's body run once, and
  // the kernels during which each buffer is in the block.
  struct Tenant {
    LiveTensor buffer;
    Stretch kernels;
  };
  std::vector<NodeId> schedule;
  std::vector<Tenant> tenants;

  // If its fusions were asked for.
  struct Fusions {
    std::vector<std::vector<NodeId>> stored;  // For each kernel, the nodes whose results it writes.
    std::set<NodeId> computed;                // The others are dropped, folded or views.
    // Tensors that have the value of another, or with kNoNode that of a literal.
    std::map<Port, Port> aliases;
  } fusions;
};

}  // namespace graphplace
