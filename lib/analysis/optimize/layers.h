#pragma once

#include <cstdint>
#include <vector>

#include "analysis/optimize/units.h"

namespace graphplace::optimize {

// The forward pass as a sequence. A layer is one forward kernel with what belongs to it: its
// variables, its gradients and their updates.
struct Layers {
  int32_t count = 1;
  std::vector<int32_t> of_unit;
  std::vector<bool> is_forward;   // For each node: whether it is such a kernel.
  std::vector<bool> is_backward;  // Whether it is a gradient, or comes after one.
};

Layers find_layers(const StepWork& work, const Units& units);

}  // namespace graphplace::optimize
