#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/steps.h"
#include "placer/placer.h"
#include "shapes/shapes.h"

namespace graphplace {

// Each figure is the known part; `unknown` names the node behind each thing left out.
struct DeviceMemory {
  DeviceId device = kNoDevice;
  int64_t variable_bytes = 0, constant_bytes = 0, input_bytes = 0, resource_bytes = 0;
  int64_t activation_peak_bytes = 0;
  NodeId peak_at = kNoNode;
  std::vector<NodeId> unknown;

  int64_t peak_bytes() const;

  // Adds to one of the figures, or to `unknown`.
  void charge(int64_t DeviceMemory::*figure, std::optional<int64_t> bytes, NodeId node);
};

// Worst last.
enum class Verdict : uint8_t { fits, unknown, does_not_fit };
std::string_view verdict_name(Verdict verdict);

struct StepMemory {
  const Step* step = nullptr;
  std::vector<DeviceMemory> devices;  // Those that hold a node, in the cluster's order.
  // Over the devices in use whose capacity the cluster gives; nothing if there is none.
  std::optional<Verdict> verdict;
};

struct MemoryAudit {
  std::vector<StepMemory> steps;
  std::optional<Verdict> verdict;  // The worst of the steps'.
  Diagnostics diagnostics;
};

// The model of docs/memory.md, for a placement without errors. The result points into `steps`.
MemoryAudit audit_memory(const ShapedGraph& shaped, const Cluster& cluster,
                         const Placement& placement, const std::vector<Step>& steps);

}  // namespace graphplace
