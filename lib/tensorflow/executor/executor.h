#pragma once

#include <memory>

#include "analysis/memory/executor.h"

namespace graphplace::tf {

// It follows TensorFlow's executor: frames, dead tensors, reference counts and a first-in-first-out
// ready queue.
std::unique_ptr<Executor> make_executor(const StepSetting& setting);

// Switches that share a predicate go the same way, and assertions hold.
BranchCases find_branch_cases(const ShapedGraph& shaped, const StepGraph& step);

}  // namespace graphplace::tf
