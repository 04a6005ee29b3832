#pragma once

#include "base/diagnostic.h"
#include "replay/baseline.h"
#include "replay/selection.h"

// The errors that fail a replay. Each names the kernel's nodes.
namespace graphplace::replay {

Diagnostic wrong_result(const Workload& workload, const Graph& graph);
Diagnostic slowdown(const Workload& workload, const Baseline::Entry& before, const Graph& graph);

}  // namespace graphplace::replay
