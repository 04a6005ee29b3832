// The `variables` command, as JSON.
#include <fmt/core.h>

#include "report/json/json_output.h"
#include "report/variable_totals.h"

namespace graphplace::report {
namespace {

void write_total(const VariableTotal& total, JsonWriter& json) {
  const auto is_unknown = [](const Variable* variable) { return !variable->bytes(); };
  json.field("count", total.members.size());
  json.field("elements", total.elements.most);
  json.field("bytes", total.bytes.most);
  json.field("known_bytes", total.bytes.least);
  json.field("unknown_count", std::ranges::count_if(total.members, is_unknown));
}

}  // namespace

void write_variables(const Report& report, JsonWriter& json) {
  const std::vector<Variable>& variables = *report.variables;
  std::map<const Variable*, std::vector<std::string_view>> slots;
  for (const Variable& variable : variables) {
    if (variable.slot_of) slots[&variables[*variable.slot_of]].push_back(variable.name);
  }
  write_objects(json, "variables", variables, [&](const Variable& variable) {
    json.field("name", variable.name);
    write_dtype_and_shape(variable.dtype, variable.shape, json);
    json.field("elements", variable.shape.elements());
    json.field("bytes", variable.bytes());
    json.field("device", unless_empty(report.device_name(variable.device)));
    json.field("kind", variable.is_resource ? "resource" : "ref");
    json.field("collections", variable.collections);
    json.field("other_collections", variable.other_collections);
    json.field("trainable", variable.is_trainable);
    json.field("slot_of", unless_empty(variable.slot_of ? variables[*variable.slot_of].name : ""));
    json.field("slot", unless_empty(variable.slot));
    json.field("slots", slots[&variable]);
    json.field("partition_of", unless_empty(variable.whole));
    json.field("initialized", variable.is_set);
  });

  const VariableSummary summary = summarize_variables(report);
  write_objects(json, "partitioned", summary.wholes, [&](const VariableTotal& whole) {
    std::vector<std::string_view> parts;
    parts.reserve(whole.members.size());
    for (const Variable* part : whole.members) parts.push_back(part->name);
    json.field("name", whole.name);
    write_dtype_and_shape(whole.members[0]->dtype, whole_shape(whole), json);
    write_total(whole, json);
    json.field("parts", parts);
  });
  json.key("totals").begin_object();
  write_total(summary.all, json);
  for (const auto& [key, totals] : {std::pair("dtype", &summary.by_dtype),
                                    {"collection", &summary.by_collection},
                                    {"scope", &summary.by_scope},
                                    {"device", &summary.by_device}}) {
    write_objects(json, fmt::format("by_{}", key), *totals,
                  [&, field = key](const VariableTotal& total) {
                    json.field(field, unless_empty(total.name));
                    write_total(total, json);
                  });
  }
  json.end();
}

}  // namespace graphplace::report
