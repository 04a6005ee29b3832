#pragma once

#include "analysis/memory/compiled_call.h"
#include "analysis/memory/tensor_sizes.h"

namespace graphplace::tf::xla {

struct Target {
  const ShapedGraph& shaped;
  const TensorSizes& sizes;
  const std::vector<bool>& is_gradient;
  bool is_gpu;
  double compute_capability;
  bool keeps_history = false;
  bool keeps_fusions = false;

  bool has_triton() const { return is_gpu && compute_capability >= 8.0; }
};

// Given what is compiled, fills in what XLA makes of it.
void compile(const Target& target, CompiledCall& call);

}  // namespace graphplace::tf::xla
