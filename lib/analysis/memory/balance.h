#pragma once

#include <vector>

#include "analysis/memory/memory.h"

namespace graphplace {

// Less than this is not worth a partition.
inline constexpr double kToleratedImbalance = 1.25;

// For each job of parameter servers that has several tasks: `ps`, and any other job that holds
// variables on more than one.
std::vector<Balance> find_balances(const Cluster& cluster, const std::vector<Variable>& variables);

std::vector<Diagnostic> imbalance_warnings(const Graph& graph,
                                           const std::vector<Balance>& balances);

}  // namespace graphplace
