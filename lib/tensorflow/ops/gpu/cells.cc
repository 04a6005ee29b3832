// TensorFlow's own fused recurrent cells, which hold the tensors of one time step.
#include "tensorflow/ops/gpu/scratch.h"

namespace graphplace::tf::ops::gpu {
namespace {

// The bytes of a step's state, and of that joined to its input.
struct CellSizes {
  CellSizes(const SizedNode& kernel, int input, int state_input) {
    const Shape &taken = kernel.inputs[input], &held = kernel.inputs[state_input];
    if (taken.rank() < 2 || held.rank() != 2) return;
    state = kernel.bytes(held);
    joined = saturating_sum(state, kernel.bytes(taken.slice(taken.rank() - 2)));
  }

  int64_t state = 0, joined = 0;
};

}  // namespace

ScratchRequests block_lstm(const SizedNode& kernel) {
  const auto [state, joined] = CellSizes(kernel, 1, 2);
  const int64_t gates = saturating_product(state, 4);
  if (!kernel.op().starts_with("BlockLSTMGrad")) return {.after_outputs = {joined, gates}};
  return {
      .after_outputs = {joined, joined, state, state, state, state, state, gates, state, state}};
}

ScratchRequests cell_gradient(const SizedNode& kernel) {
  const auto [state, joined] = CellSizes(kernel, 0, 1);
  const int64_t last = kernel.op().starts_with("GRU") ? joined : state;
  return {.after_outputs = {state, state, state, last, last}};
}

}  // namespace graphplace::tf::ops::gpu
