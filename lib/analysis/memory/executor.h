#pragma once

#include <map>
#include <vector>

#include "analysis/memory/placed_graph.h"
#include "analysis/memory/runtime.h"
#include "analysis/memory/tensor_sizes.h"
#include "analysis/memory/trace_recorder.h"
#include "graph/step.h"

namespace graphplace {

// For each Switch that the shapes leave open, the output that it takes. One that is not listed
// takes all of them.
using BranchChoices = std::map<NodeId, int32_t>;

struct BranchCases {
  std::vector<BranchChoices> tried;
  // Whether those are all the ways that the step can go. If not, `widest` holds any of them.
  bool are_all = true;
  BranchChoices widest;
};

// A long loop is run in part, so that each iteration that is run stands for several.
inline constexpr int64_t kMostIterationsRun = 512;

// What stays the same in every run of a step.
struct StepSetting : SizedGraph {
  const StepGraph& graph;
  int64_t most_iterations = kMostIterationsRun;  // Of one loop.
};

// Runs a step as a framework does, with sizes in place of tensors.
class Executor {
 public:
  virtual ~Executor() = default;
  virtual AllocationTrace run(const BranchChoices& choices, Extent extent) const = 0;
  // With several threads, which take turns at random. The seed is not 0.
  virtual AllocationTrace run_threads(const BranchChoices& choices, uint32_t /*seed*/) const {
    return run(choices, Extent::most);
  }
};

}  // namespace graphplace
