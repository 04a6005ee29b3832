#include "analysis/memory/scratch.h"

#include <algorithm>

namespace graphplace {

KernelScratch scratch_of(const ShapedGraph& shaped, NodeId node, const KernelSite& site) {
  const Op::Scratch& rule = shaped.graph().record(node).scratch;
  const auto inputs = shaped.graph().data_inputs(node);
  const auto bytes_of = site.is_gpu ? rule.on_gpu : rule.on_cpu;
  if (bytes_of == nullptr || inputs.size() < rule.inputs || shaped.typed.output_count(node) == 0) {
    return {};
  }
  SizedNode kernel{shaped,
                   node,
                   {},
                   shaped.bound({node, 0}),
                   element_bytes(shaped.typed.type({node, 0}).dtype).value_or(0)};
  bool is_certain = shaped.shape({node, 0}).is_known();
  for (const Port& input : inputs) {
    kernel.inputs.push_back(shaped.bound(input));
    is_certain &= shaped.shape(input).is_known();
  }
  // The tensors themselves are then reported as unknown.
  if (!kernel.output.is_known() ||
      !std::ranges::all_of(kernel.inputs, std::mem_fn(&Shape::is_known)))
    return {};
  const int64_t bytes = bytes_of(kernel);
  if (bytes == 0) return {};
  return {{is_certain ? Size::exactly(bytes) : Size::at_most(bytes)}};
}

}  // namespace graphplace
