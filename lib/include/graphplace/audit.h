#pragma once

#include <memory>
#include <vector>

#include "graphplace/error.h"
#include "graphplace/options.h"
#include "graphplace/results.h"

namespace graphplace {

class Stages;

// One graph under one set of options. Ask for any result, in any order: the stages that it needs
// run once. Everything throws Error where the program would exit with status 2. For one thread.
class Audit {
 public:
  // A file, or the folder of a SavedModel, a checkpoint or a TensorBoard run.
  static Audit open(const Input& graph, const Options& options = {});

  std::vector<PlacedNode> placement();
  // Worst first. They include why nodes cannot be placed, and what is not known.
  std::vector<Finding> findings();
  // Throws if the graph cannot be placed.
  Memory memory();
  // These two throw the graph's first error, if it has one.
  Estimate estimate();
  FoundPlan optimize();  // Also if no plan fits.
  // Costliest first.
  std::vector<ReplayedKernel> replay();

  // For the program and the tests. The header of Stages is not installed.
  explicit Audit(std::shared_ptr<Stages> stages) : stages_(std::move(stages)) {}
  Stages& stages() { return *stages_; }

 private:
  std::shared_ptr<Stages> stages_;
};

}  // namespace graphplace
