#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "analysis/cost/estimate.h"
#include "analysis/cost/machine.h"
#include "analysis/cost/measured_times.h"
#include "analysis/memory/memory.h"
#include "graph/plan/plan.h"

namespace graphplace::optimize {

// What is to be placed, where, and within what.
struct Problem {
  const TypedGraph& typed;
  const Plan& plan;              // The user's, whose pins are kept.
  const JsonValue* plan_source;  // The same as it was written; null if there is none.
  const Cluster& cluster;
  bool soft = false;

  // Of `typed`, or of what inline_calls() made of it.
  ShapedGraph shaped;
  const ShapeOptions& inputs;
  const std::vector<Step>& steps;  // The first is made fast, and all must fit.
  MemoryOptions memory;
  HardwareChoice hardware;
  const MeasuredTimes* measured = nullptr;

  bool has_inlined_calls() const { return &shaped.typed != &typed; }
  // From a node of `shaped` to one of `typed`.
  NodeId placed_node(NodeId node) const {
    return has_inlined_calls() ? node_before_inlining(shaped.graph(), node) : node;
  }
  MemoryQuestion memory_question(const Placement& placement) const {
    return {shaped.typed, cluster, placement, steps, has_inlined_calls(), memory};
  }
  TimeQuestion time_question(const Machine& machine) const {
    return {machine, measured, memory.sizes, memory.replicate, memory.runtime};
  }
};

struct Settings {
  SearchMethod method = SearchMethod::search;
  uint64_t seed = 0;
  int64_t effort = 1;  // Multiplies the work of the search, which is counted and not timed.
  bool stops_at_first_fit = false;  // The result then has only its figures.
  // Both may be empty. `progress` is told the share of the work that is done, and the best time.
  std::function<double()> seconds_left;
  std::function<void(double, std::optional<double>)> progress;
};

}  // namespace graphplace::optimize
