#include "tensorflow/xla/compiler.h"

namespace graphplace::tf::xla {

void compile(const Target& target, CompiledCall& call) {
  for (const NodeId node : call.nodes) {
    for (int32_t slot = 0; slot < target.shaped.typed.output_count(node); ++slot)
      call.block_bytes = saturating_sum(call.block_bytes, target.sizes.of({node, slot}).least);
  }
  call.most_block_bytes = call.block_bytes;
}

}  // namespace graphplace::tf::xla
