#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/cost/node_cost.h"
#include "analysis/memory/step_graph.h"
#include "graph/cluster.h"
#include "replay/demand.h"
#include "replay/engine/measure.h"
#include "replay/kernel.h"

namespace graphplace::replay {

// "m128 k4096 n512 Bt". docs/reference/timing.md explains each form.
std::string size_text(const Task& task);

// Where a node was placed, which may be nowhere, and where it is replayed.
struct Site {
  DeviceId device = kNoDevice;
  bool on_gpu = false;
};
using SiteOf = std::function<Site(NodeId)>;

// The nodes of a step that run one op at one size, on one kind of processor.
struct Workload {
  std::string op;  // As a Launch has it.
  Task task;
  bool on_gpu = false;
  bool is_at_bound = false;  // Its size depends on data, and this is the most that it can be.
  Cost cost;                 // Of one call.

  std::vector<NodeId> nodes;  // With those that are fused in.
  // The node that each launch is timed as, and the bytes that such a node moves on its own.
  std::vector<NodeId> main_nodes;
  std::optional<int64_t> main_bytes;
  int64_t calls = 0;            // In one step, with the iterations of loops.
  bool has_known_calls = true;  // If not, each loop counts its fewest iterations, or one.
  std::map<DeviceId, int64_t> calls_by_device;

  Measurement measurement;
  std::optional<double> baseline_seconds;

  bool is_fused() const {
    return nodes.size() != main_nodes.size() || task.kernel.family == Family::fusion;
  }
  double weight() const { return cost.weight() * static_cast<double>(calls); }
  bool is_verified() const { return measurement.status == KernelStatus::verified; }
  double call_seconds() const { return measurement.timing.median_seconds; }
  double step_seconds() const { return call_seconds() * static_cast<double>(calls); }
};

struct Skipped {
  std::string op, reason;
  std::vector<NodeId> nodes;
};

// Adds to the entry for that op and reason.
void skip(std::vector<Skipped>& skipped, std::string_view op, const std::string& reason,
          const std::vector<NodeId>& nodes);

struct Selection {
  std::vector<Workload> ranked;  // Costliest first.
  std::vector<Skipped> skipped;
  double known_weight = 0;  // Of the whole step, but for the nodes whose cost is not known.
  int64_t unknown_nodes = 0;
};

Selection select_kernels(const ShapedGraph& shaped, const StepGraph& step, const SiteOf& site_of);

}  // namespace graphplace::replay
