// The `variables` command, as text.
#include <fmt/core.h>

#include <set>

#include "base/text.h"
#include "report/text/sections.h"
#include "report/variable_totals.h"

namespace graphplace::report {
namespace {

std::string device_title(const Report& report, const VariableTotal& group) {
  std::set<DeviceId> devices;
  for (const Variable* variable : group.members) devices.insert(variable->device);
  if (devices.size() != 1) return counted(static_cast<int64_t>(devices.size()), "device");
  const DeviceId only = *devices.begin();
  return only == kNoDevice ? "none" : report.placer->cluster.short_name(only);
}

std::string remarks(const VariableTotal& group) {
  const Variable& first = *group.members[0];
  std::vector<std::string> words;
  if (first.is_trainable == true) words.emplace_back("trainable");
  if (first.is_in("local_variables")) words.emplace_back("local");
  if (first.is_in("model_variables")) words.emplace_back("model");
  if (words.empty() && first.is_in("variables")) words.emplace_back("global");
  if (!first.whole.empty())
    words.push_back(counted(static_cast<int64_t>(group.members.size()), "part"));
  if (std::ranges::any_of(group.members, [](const Variable* each) { return !each->is_set; }))
    words.emplace_back("never set");
  return joined(words);
}

// A row for each variable, with its partitions and its slots folded in.
Table variable_table(const Report& report) {
  const std::vector<Variable>& variables = *report.variables;
  const auto title = [](const Variable& variable) {
    return variable.whole.empty() ? variable.name : std::string_view(variable.whole);
  };
  VariableGroups groups;
  std::map<std::string_view, VariableTotal> slots;
  for (const Variable& variable : variables) {
    if (variable.slot_of) {
      slots[title(variables[*variable.slot_of])].add(variable);
    } else {
      groups.add(title(variable), variable);
    }
  }
  constexpr size_t kRowsShown = 20;
  Table table{
      .titles = {">Size", ">Slots", "Type", "Shape", "Kind", "Device", "Notes", "Variable"}};
  if (!report.list_nodes) table.terminal_rows = kRowsShown;
  for (const VariableTotal& group : std::move(groups).largest_first()) {
    const Variable& first = *group.members[0];
    const VariableTotal& own = slots[group.name];
    table.rows.push_back({amount(group.bytes, format_bytes),
                          own.members.empty() ? "-" : amount(own.bytes, format_bytes),
                          dtype_name(first.dtype),
                          (first.whole.empty() ? first.shape : whole_shape(group)).to_string(),
                          first.is_resource ? "resource" : "ref", device_title(report, group),
                          remarks(group), group.name});
  }
  return table;
}

}  // namespace

void add_variables(const Report& report, Document& document) {
  if (report.variables->empty()) return document.push_back({"", {"It has no variables."}});
  const VariableSummary summary = summarize_variables(report);
  const Table list = variable_table(report);
  document.push_back({"Variables", {list}});
  if (list.rows.size() > list.terminal_rows)
    document.back().blocks.emplace_back("--all lists each one.");

  Table table{.titles = {"Total", ">Count", ">Elements", ">Size", ""}};
  const auto add = [&](std::string kind, const std::vector<VariableTotal>& totals, auto title) {
    constexpr size_t kRowsShown = 6;
    const size_t shown =
        report.list_nodes || totals.size() <= kRowsShown + 1 ? totals.size() : kRowsShown;
    VariableTotal rest;
    for (size_t i = 0; i <= totals.size(); ++i) {
      if (i >= shown && i < totals.size()) {
        for (const Variable* variable : totals[i].members) rest.add(*variable);
        continue;
      }
      const VariableTotal& total = i < shown ? totals[i] : rest;
      if (total.members.empty()) continue;
      table.rows.push_back(
          {std::exchange(kind, ""), format_count(static_cast<int64_t>(total.members.size())),
           amount(total.elements, format_count), amount(total.bytes, format_bytes),
           i < shown ? title(total) : fmt::format("({} more)", totals.size() - shown)});
    }
  };
  const auto name = [](const VariableTotal& total) { return total.name; };
  add("all", {summary.all}, name);
  add("by dtype", summary.by_dtype, name);
  add("by collection", summary.by_collection, name);
  add("by device", summary.by_device,
      [&](const VariableTotal& total) { return device_title(report, total); });
  add("by scope", summary.by_scope,
      [](const VariableTotal& total) { return scope_title(total.name); });
  document.push_back({"Totals", {std::move(table)}});
}

}  // namespace graphplace::report
