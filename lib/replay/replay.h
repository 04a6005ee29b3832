#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostic.h"
#include "cost/node_cost.h"
#include "graph/steps.h"
#include "replay/engine/measure.h"
#include "replay/kernel.h"

namespace graphplace::replay {

// The nodes of a step that run one op at one size.
struct Workload {
  std::string_view op;
  Kernel kernel;
  std::vector<NodeId> nodes;
  Cost cost;  // Of one call.
  Measurement measurement;

  double weight() const { return cost.weight() * static_cast<double>(nodes.size()); }
};

struct Skipped {
  std::string_view op;
  std::string reason;
  std::vector<NodeId> nodes;
};

struct Selection {
  std::vector<Workload> ranked;  // Costliest first.
  std::vector<Skipped> skipped;
  std::optional<double> total_weight;  // Of the whole step; nothing if a node's cost is unknown.
};

Selection select_kernels(const ShapedGraph& shaped, const Step& step);

struct Replay {
  const Step* step = nullptr;
  std::string backend, hardware, fallback_reason;
  std::vector<Workload> kernels;
  std::vector<Skipped> skipped;
  std::optional<double> share;  // Of the step's estimated cost, in `kernels`.
  Diagnostics diagnostics;
};

// Told how many kernels are done, of how many, and which comes next.
using Progress = std::function<void(size_t, size_t, std::string_view)>;
using Measure = std::function<Measurement(const Kernel&)>;

// Verifies and times the `top` costliest kernels that `measure` can run.
Replay replay_step(const ShapedGraph& shaped, const Step& step, size_t top, const Measure& measure,
                   const Progress& progress);

}  // namespace graphplace::replay
