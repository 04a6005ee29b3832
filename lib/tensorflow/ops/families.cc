#include "tensorflow/ops/families.h"

#include "base/text.h"

namespace graphplace::shapes {

std::vector<const Rule*> rules_by_op(const Graph& graph) {
  std::vector<const Rule*> rules(graph.ops().size());
  for (const auto family :
       {array_rules(),  collective_rules(), container_rules(), convolution_rules(),
        image_rules(),  index_rules(),      layout_rules(),    linalg_rules(),
        math_rules(),   nn_rules(),         parsing_rules(),   quantized_rules(),
        random_rules(), recurrent_rules(),  reduction_rules(), scatter_rules(),
        signal_rules(), slicing_rules(),    sparse_rules(),    state_rules(),
        string_rules()}) {
    for (const Rule& rule : family) {
      for (const std::string_view op : split(rule.ops, ' ')) {
        if (const int32_t id = graph.ops().find(op); id != NameTable::kMissing) rules[id] = &rule;
      }
    }
  }
  return rules;
}

}  // namespace graphplace::shapes
