#include "analysis/memory/variables.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace graphplace {

bool Variable::is_in(std::string_view collection) const {
  return std::ranges::count(collections, collection) > 0;
}

Size variable_size(const ShapedGraph& shaped, const TensorSizes& sizes, NodeId variable) {
  const auto given = sizes.given(variable);
  const std::optional<int64_t> bytes = given ? given : shaped.variable_bytes(variable);
  // One that grows without end starts as it is declared.
  return bytes ? Size::exactly(bytes)
               : Size{variable_bytes(shaped.graph(), variable).value_or(0), std::nullopt};
}

Diagnostics review_variables(const std::vector<Variable>& variables) {
  Diagnostic warning{.code = "uninitialized_variable",
                     .fix =
                         "export the graph with its initializers or a Saver, or else assign "
                         "a value before the first step"};
  std::vector<std::string> quoted;
  for (const Variable& variable : variables) {
    if (variable.is_set) continue;
    warning.nodes.emplace_back(variable.name);
    quoted.push_back(fmt::format("'{}'", variable.name));
  }
  if (quoted.empty()) return {};
  warning.message = "no initializer or restore op sets " + listed(quoted);
  return {.warnings = {warning}};
}

}  // namespace graphplace
