#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/memory/capacities.h"
#include "analysis/memory/device_memory.h"
#include "analysis/memory/placed_graph.h"
#include "analysis/memory/runtime.h"
#include "analysis/memory/tensor_sizes.h"
#include "analysis/memory/variables.h"
#include "graph/step.h"
#include "graphplace/results.h"

namespace graphplace {

// The Options that bear on memory.
struct MemoryOptions {
  CapacityOptions capacity;
  std::vector<TensorBytes> sizes;
  std::optional<std::string> replicate;
  int64_t concurrency = 1;
  const Runtime* runtime = &kAsWritten;
  DeviceId recomputes_on = kNoDevice;  // To try what that would save.
  bool keeps_history = false;
};

std::string_view verdict_name(Verdict verdict);

// What draws on one capacity: a GPU, or all the CPUs of a task.
struct Pool {
  DeviceId device = kNoDevice;
  int64_t usable = 0;
  Size bytes;
  int64_t workspace = 0;  // What a GPU's libraries take beside that, if it is free.

  Verdict verdict() const;
};

struct StepMemory {
  const Step* step = nullptr;
  std::vector<DeviceMemory> devices;  // Those in use, in the cluster's order.
  std::vector<Transfer> transfers;
  std::vector<Pool> pools;           // Those that have a capacity, and hold something.
  std::optional<Verdict> verdict;    // Nothing if it leaves none of its devices to judge.
  NodeId left_uncompiled = kNoNode;  // As in StepGraph.
};

// A first cause of sizes that are not known.
struct UnknownSize {
  NodeId node;
  std::string cause;  // To follow the node's name.
  std::string flag;   // That settles it; empty if there is none.
};

// How a job's tasks share the variables.
struct Balance {
  std::string job;
  std::vector<std::pair<DeviceSpec, int64_t>> tasks;
  double imbalance = 1;  // The fullest task over the mean.
  size_t fullest = 0;
  NodeId cause = kNoNode;   // Its largest variable.
  int64_t cause_bytes = 0;  // With its slots.
};

struct MemoryAudit {
  std::vector<StepMemory> steps;
  std::optional<Verdict> verdict;    // The worst of the steps'. Nothing if none is asked for.
  std::vector<DeviceId> not_judged;  // They hold something, and have no capacity.
  std::vector<Variable> variables;
  std::vector<UnknownSize> unknowns;
  std::vector<Balance> balances;
  std::optional<int64_t> batch;
  MemoryOptions flags;
  Diagnostics diagnostics;
};

// The main step, unless another fares worse.
size_t worst_step(const MemoryAudit& audit);

// In that step. Nothing if it uses no GPU.
std::optional<DeviceMemory> fullest_gpu(const MemoryAudit& audit, const Cluster& cluster);

// What stays the same whatever the sizes of the inputs. The placement has no errors.
struct MemoryQuestion {
  const TypedGraph& typed;
  const Cluster& cluster;
  const Placement& placement;
  const std::vector<Step>& steps;
  bool has_inlined_calls = false;
  MemoryOptions flags;
};

// The figures, the verdicts and the first causes of what is unknown. It points into the steps.
// Throws Error for a bad flag.
MemoryAudit count_memory(const MemoryQuestion& question, const Shapes& shapes);

// The model of docs/reference/memory.md: count_memory(), with its findings and warnings. `shapes`
// are those that `inputs` give.
MemoryAudit audit_memory(const MemoryQuestion& question, const Shapes& shapes,
                         const ShapeOptions& inputs);

// The errors and warnings that follow from an audit's figures.
Diagnostics review_memory(const PlacedGraph& placed, const MemoryAudit& audit);

std::vector<std::string> settling_flags(const std::vector<UnknownSize>& unknowns);

// Less than this is not worth a partition.
inline constexpr double kToleratedImbalance = 1.25;

// For each job of parameter servers that has several tasks: `ps`, and any other job that holds
// variables on more than one.
std::vector<Balance> find_balances(const Cluster& cluster, const std::vector<Variable>& variables);

std::vector<Diagnostic> imbalance_warnings(const Graph& graph,
                                           const std::vector<Balance>& balances);

}  // namespace graphplace
