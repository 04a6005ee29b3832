#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "analysis/cost/node_cost.h"
#include "analysis/memory/step_graph.h"
#include "replay/describe/node_view.h"

namespace graphplace::replay {

// One kernel of a step as it runs.
struct Launch {
  NodeId node;                // Whose device and iterations it has.
  std::string op;             // "MatMul+BiasAdd+Relu" or "Fusion", if it is several nodes.
  std::vector<NodeId> nodes;  // Whose work it does.
  std::variant<Task, Unsupported> task;
  std::optional<Cost> cost;
};

using LaunchVisitor = std::function<void(const Launch&)>;

// Of the nodes that take time. `shaped` is at its bounds.
void for_each_launch(const ShapedGraph& shaped, const StepGraph& step, const CostModel& costs,
                     const LaunchVisitor& visit);

// Visits the fusions of a compiled call, in fusions.cc. Returns its nodes that run on their own.
std::vector<NodeId> for_each_fusion(const ShapedGraph& shaped, const CompiledCall& call,
                                    const CostModel& costs, const LaunchVisitor& visit);

}  // namespace graphplace::replay
