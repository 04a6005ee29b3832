#include "shapes/families.h"

#include "base/text.h"

namespace graphplace::shapes {

std::vector<const Rule*> rules_by_op(const Graph& graph) {
  std::vector<const Rule*> rules(graph.ops().size());
  for (const auto family : {array_rules(), math_rules(), nn_rules(), slicing_rules(), state_rules(),
                            container_rules(), index_rules(), parsing_rules(), sparse_rules()}) {
    for (const Rule& rule : family) {
      for (const std::string_view op : split(rule.ops, ' ')) {
        if (const int32_t id = graph.ops().find(op); id != NameTable::kMissing) rules[id] = &rule;
      }
    }
  }
  return rules;
}

}  // namespace graphplace::shapes
