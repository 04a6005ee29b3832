#pragma once

#include <optional>

#include "analysis/cost/node_cost.h"
#include "replay/kernel.h"

namespace graphplace::replay {

// The least that any kernel for a task must do when the caches are empty. A row that is picked
// twice is read once.
struct Demand {
  double read_bytes = 0, written_bytes = 0;
  double zero_bytes = 0;  // Of those written.
  // In float32, of polynomials and random numbers. Those of matmuls are in their Cost.
  double multiplications = 0;
};

// Nothing for a task that contradicts itself, or whose size overflows.
std::optional<Demand> demand_of(const Task& task);

// For a kernel that no one node stands for.
std::optional<Cost> cost_of(const Task& task);

}  // namespace graphplace::replay
