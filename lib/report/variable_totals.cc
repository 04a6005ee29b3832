#include "report/variable_totals.h"

#include "analysis/memory/scopes.h"

namespace graphplace::report {

VariableSummary summarize_variables(const Report& report) {
  const std::vector<Variable>& variables = *report.variables;
  std::vector<NamedBytes> sizes;
  sizes.reserve(variables.size());
  for (const Variable& variable : variables) {
    const Variable& owner = variable.slot_of ? variables[*variable.slot_of] : variable;
    sizes.push_back({owner.whole.empty() ? owner.name : owner.whole, variable.bytes().value_or(0)});
  }
  const std::vector<std::string_view> names = telling_scopes(sizes);
  VariableTotal all;
  VariableGroups dtypes, collections, scopes, devices, wholes;
  for (size_t i = 0; i < variables.size(); ++i) {
    const Variable& variable = variables[i];
    all.add(variable);
    dtypes.add(dtype_name(variable.dtype), variable);
    for (const std::string_view name : variable.collections) collections.add(name, variable);
    scopes.add(names[i], variable);
    devices.add(report.device_name(variable.device), variable);
    if (!variable.whole.empty()) wholes.add(variable.whole, variable);
  }
  return {all,
          std::move(dtypes).largest_first(),
          std::move(collections).largest_first(),
          std::move(scopes).largest_first(),
          std::move(devices).largest_first(),
          std::move(wholes).largest_first()};
}

Shape whole_shape(const VariableTotal& whole) {
  Shape shape = whole.members[0]->whole_shape;
  if (shape.has_rank()) return shape;
  shape = whole.members[0]->shape;
  for (const Variable* part : whole.members) {
    if (part->shape.slice(1) != shape.slice(1) || !part->shape.is_known() || shape.rank() == 0)
      return {};
    if (part != whole.members[0]) shape[0] = saturating_sum(shape[0], part->shape[0]);
  }
  return shape;
}

}  // namespace graphplace::report
