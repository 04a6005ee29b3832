#include "replay/describe/describe_node.h"

#include <unordered_map>

#include "analysis/shapes/context.h"
#include "base/text.h"
#include "replay/describe/node_view.h"

namespace graphplace::replay {
namespace {

const OpRule* rule_for(std::string_view op) {
  static const auto rules = [] {
    std::unordered_map<std::string_view, const OpRule*> by_op;
    for (const auto family : {dense_rules(), formula_rules(), reduction_rules(), update_rules(),
                              rearranging_rules(), row_rules()}) {
      for (const OpRule& rule : family) {
        for (const std::string_view name : split(rule.ops, ' ')) by_op[name] = &rule;
      }
    }
    return by_op;
  }();
  const auto found = rules.find(op);
  return found == rules.end() ? nullptr : found->second;
}

}  // namespace

std::variant<Task, Unsupported> describe_node(const ShapedGraph& shaped, NodeId node) {
  if (shaped.typed.is_call(node)) return Unsupported{"a call that TensorFlow does not inline"};
  if (shaped.shapes.mismatches.contains(node)) return Unsupported{"its shapes do not match"};
  const OpRule* rule = rule_for(shaped.graph().op(node));
  if (rule == nullptr) return Unsupported{"replay has no kernel for this op"};
  try {
    return rule->describe({shaped, node});
  } catch (const Unsupported& unsupported) {
    return unsupported;
  } catch (const shapes::Mismatch& mismatch) {
    return Unsupported{mismatch.what()};
  }
}

}  // namespace graphplace::replay
