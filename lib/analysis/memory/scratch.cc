#include "analysis/memory/scratch.h"

#include <algorithm>

namespace graphplace {

int64_t SizedNode::input_width(size_t index) const {
  const auto sources = shaped.graph().data_inputs(node);
  if (index >= sources.size()) return 0;
  return element_bytes(shaped.typed.type(sources[index]).dtype).value_or(0);
}

int64_t SizedNode::output_width(int32_t slot) const {
  if (slot >= shaped.typed.output_count(node)) return 0;
  return element_bytes(shaped.typed.type({node, slot}).dtype).value_or(0);
}

KernelScratch scratch_of(const ShapedGraph& shaped, NodeId node, const KernelSite& site) {
  const Op::Scratch& rules = shaped.graph().record(node).scratch;
  const Op::Scratch::Rule& rule = site.is_gpu ? rules.on_gpu : rules.on_cpu;
  if (rule.one == nullptr && rule.each == nullptr) return {};
  const auto inputs = shaped.graph().data_inputs(node);
  if (inputs.size() < rules.inputs || shaped.typed.output_count(node) == 0) return {};

  SizedNode kernel{shaped, node, site, {}, shaped.bound({node, 0}), 0};
  kernel.width = kernel.output_width(0);
  // Without these shapes, the tensors themselves are reported as unknown.
  if (!kernel.output.is_known()) return {};
  bool is_certain = shaped.shape({node, 0}).is_known();
  for (const Port& input : inputs) {
    kernel.inputs.push_back(shaped.bound(input));
    if (!kernel.inputs.back().is_known()) return {};
    is_certain &= shaped.shape(input).is_known();
  }

  ScratchRequests requests =
      rule.each != nullptr ? rule.each(kernel) : ScratchRequests{{rule.one(kernel)}};
  const auto sizes = [&](const std::vector<int64_t>& all) {
    std::vector<Size> found;
    for (const int64_t bytes : all) {
      if (bytes <= 0) continue;
      found.push_back(is_certain && !requests.are_bounds ? Size::exactly(bytes)
                                                         : Size::at_most(bytes));
    }
    return found;
  };
  std::erase(requests.tuning, 0);
  return {.before_outputs = sizes(requests.before_outputs),
          .after_outputs = sizes(requests.after_outputs),
          .tuning = std::move(requests.tuning),
          .workspace = requests.workspace,
          .last_to_end_of_step = requests.last_to_end_of_step};
}

}  // namespace graphplace
