// The `variables` command, as text and as JSON.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"
#include "memory/scopes.h"
#include "report/json_output.h"
#include "report/sections.h"

namespace graphplace::report {
namespace {

struct Total {
  std::string name;
  std::vector<const Variable*> members;
  Size elements, bytes;

  void add(const Variable& variable) {
    members.push_back(&variable);
    elements += Size::exactly(variable.shape.elements());
    bytes += Size::exactly(variable.bytes());
  }
};

// Groups in order of first mention.
class Totals {
 public:
  void add(std::string_view name, const Variable& variable) {
    const size_t index = places_.try_emplace(std::string(name), all_.size()).first->second;
    if (index == all_.size()) all_.push_back({std::string(name)});
    all_[index].add(variable);
  }

  std::vector<Total> largest_first() && {
    std::stable_sort(all_.begin(), all_.end(),
                     [](const Total& a, const Total& b) { return a.bytes.least > b.bytes.least; });
    return std::move(all_);
  }

 private:
  std::map<std::string, size_t> places_;
  std::vector<Total> all_;
};

struct Summary {
  Total all;
  std::vector<Total> by_dtype, by_collection, by_scope, by_device, wholes;
};

Summary summarize(const Report& report) {
  const std::vector<Variable>& variables = *report.variables;
  std::vector<NamedBytes> sizes;
  sizes.reserve(variables.size());
  for (const Variable& variable : variables) {
    const Variable& owner = variable.slot_of ? variables[*variable.slot_of] : variable;
    sizes.push_back({owner.whole.empty() ? owner.name : owner.whole, variable.bytes().value_or(0)});
  }
  const std::vector<std::string_view> names = telling_scopes(sizes);
  Total all;
  Totals dtypes, collections, scopes, devices, wholes;
  for (size_t i = 0; i < variables.size(); ++i) {
    const Variable& variable = variables[i];
    all.add(variable);
    dtypes.add(dtype_name(variable.dtype), variable);
    for (const std::string_view name : variable.collections) collections.add(name, variable);
    scopes.add(names[i], variable);
    devices.add(
        variable.device == kNoDevice ? "" : report.placer->cluster.devices()[variable.device].name,
        variable);
    if (!variable.whole.empty()) wholes.add(variable.whole, variable);
  }
  return {all,
          std::move(dtypes).largest_first(),
          std::move(collections).largest_first(),
          std::move(scopes).largest_first(),
          std::move(devices).largest_first(),
          std::move(wholes).largest_first()};
}

// Without a record of it, parts are taken to be rows.
Shape whole_shape(const Total& whole) {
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

std::string device_title(const Report& report, const Total& group) {
  std::vector<std::string> names;
  for (const Variable* variable : group.members) {
    const std::string name = variable->device == kNoDevice
                                 ? "none"
                                 : report.placer->cluster.short_name(variable->device);
    if (std::count(names.begin(), names.end(), name) == 0) names.push_back(name);
  }
  return names.size() == 1 ? names[0] : counted(static_cast<int64_t>(names.size()), "device");
}

std::string remarks(const Total& group) {
  const Variable& first = *group.members[0];
  std::vector<std::string> words;
  if (first.is_trainable == true) words.emplace_back("trainable");
  if (first.is_in("local_variables")) words.emplace_back("local");
  if (first.is_in("model_variables")) words.emplace_back("model");
  if (words.empty() && first.is_in("variables")) words.emplace_back("global");
  if (!first.whole.empty())
    words.push_back(counted(static_cast<int64_t>(group.members.size()), "part"));
  if (std::any_of(group.members.begin(), group.members.end(),
                  [](const Variable* each) { return !each->is_set; }))
    words.emplace_back("never set");
  return joined(words);
}

// A row for each variable, with its partitions and its slots folded in.
Table variable_table(const Report& report) {
  const std::vector<Variable>& variables = *report.variables;
  const auto title = [](const Variable& variable) {
    return variable.whole.empty() ? variable.name : std::string_view(variable.whole);
  };
  Totals groups;
  std::map<std::string_view, Total> slots;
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
  for (const Total& group : std::move(groups).largest_first()) {
    const Variable& first = *group.members[0];
    const Total& own = slots[group.name];
    table.rows.push_back({amount(group.bytes, format_bytes),
                          own.members.empty() ? "-" : amount(own.bytes, format_bytes),
                          dtype_name(first.dtype),
                          (first.whole.empty() ? first.shape : whole_shape(group)).to_string(),
                          first.is_resource ? "resource" : "ref", device_title(report, group),
                          remarks(group), group.name});
  }
  return table;
}

void write_total(const Total& total, JsonWriter& json) {
  const auto is_unknown = [](const Variable* variable) { return !variable->bytes(); };
  json.field("count", total.members.size());
  json.field("elements", total.elements.most);
  json.field("bytes", total.bytes.most);
  json.field("known_bytes", total.bytes.least);
  json.field("unknown_count",
             std::count_if(total.members.begin(), total.members.end(), is_unknown));
}

}  // namespace

void add_variables(const Report& report, Document& document) {
  if (report.variables->empty()) return document.push_back({"", {"It has no variables."}});
  const Summary summary = summarize(report);
  const Table list = variable_table(report);
  document.push_back({"Variables", {list}});
  if (list.rows.size() > list.terminal_rows)
    document.back().blocks.emplace_back("--all lists each one.");

  Table table{.titles = {"Total", ">Count", ">Elements", ">Size", ""}};
  const auto add = [&](std::string kind, const std::vector<Total>& totals, auto title) {
    constexpr size_t kRowsShown = 6;
    const size_t shown =
        report.list_nodes || totals.size() <= kRowsShown + 1 ? totals.size() : kRowsShown;
    Total rest;
    for (size_t i = 0; i <= totals.size(); ++i) {
      if (i >= shown && i < totals.size()) {
        for (const Variable* variable : totals[i].members) rest.add(*variable);
        continue;
      }
      const Total& total = i < shown ? totals[i] : rest;
      if (total.members.empty()) continue;
      table.rows.push_back(
          {std::exchange(kind, ""), format_count(static_cast<int64_t>(total.members.size())),
           amount(total.elements, format_count), amount(total.bytes, format_bytes),
           i < shown ? title(total) : fmt::format("({} more)", totals.size() - shown)});
    }
  };
  const auto name = [](const Total& total) { return total.name; };
  add("all", {summary.all}, name);
  add("by dtype", summary.by_dtype, name);
  add("by collection", summary.by_collection, name);
  add("by device", summary.by_device,
      [&](const Total& total) { return device_title(report, total); });
  add("by scope", summary.by_scope, [](const Total& total) { return scope_title(total.name); });
  document.push_back({"Totals", {std::move(table)}});
}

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
    json.field("device",
               unless_empty(
                   variable.device == kNoDevice
                       ? ""
                       : std::string_view(report.placer->cluster.devices()[variable.device].name)));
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

  const Summary summary = summarize(report);
  write_objects(json, "partitioned", summary.wholes, [&](const Total& whole) {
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
    write_objects(json, fmt::format("by_{}", key), *totals, [&, field = key](const Total& total) {
      json.field(field, unless_empty(total.name));
      write_total(total, json);
    });
  }
  json.end();
}

}  // namespace graphplace::report
