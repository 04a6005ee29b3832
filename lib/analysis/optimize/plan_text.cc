#include "analysis/optimize/plan_writer.h"

#include <fmt/core.h>

#include "analysis/placement/trial.h"
#include "base/containers.h"
#include "base/json/writer.h"
#include "base/text.h"

namespace graphplace::optimize {
namespace {

std::string list_text(const std::vector<std::string>& items, const std::string& indent) {
  return items.empty() ? "[]"
                       : fmt::format("[\n{0}  {1}\n{0}]", indent, joined(items, ",\n  " + indent));
}

std::string names_text(const std::vector<std::string_view>& names, bool are_globs) {
  std::vector<std::string> items = transformed(names, [&](const std::string_view name) {
    return json_string(are_globs ? as_glob(name) : name);
  });
  return items.size() == 1 ? items[0] : list_text(items, "    ");
}

std::string rule_text(const DeviceRule& rule) {
  std::string text = fmt::format(R"({{"{}": {})", rule.action,
                                 rule.device ? json_string(rule.device->to_string()) : "null");
  if (rule.key.empty()) return text + "}";
  text += fmt::format(R"(, "match": {{"{}": {})", rule.key,
                      names_text(rule.values, rule.key == "name"));
  if (!rule.excluded.empty())
    text += fmt::format(R"(, "not": {{"name": {}}})", names_text(rule.excluded, true));
  return text + "}}";
}

std::string clearing_text(const JsonValue* users, std::vector<std::string> selectors) {
  if (users != nullptr && users->kind() == JsonValue::Kind::boolean) {
    if (users->as_bool()) return "true";
  } else if (users != nullptr) {
    for (const JsonValue* selector : users->one_or_many()) {
      std::erase(selectors, selector->to_text());
      selectors.push_back(selector->to_text());
    }
  }
  return selectors.size() <= 1 ? joined(selectors) : "[" + joined(selectors) + "]";
}

}  // namespace

std::string plan_text(const JsonValue* users, const std::vector<std::string>& cleared,
                      const std::vector<DeviceRule>& rules) {
  const auto own = [&](std::string_view key) {
    return users != nullptr ? users->find(key) : nullptr;
  };
  std::vector<std::string> members = {R"("version": 1)"}, scopes;
  const auto add = [&](std::string_view key, const std::string& value) {
    if (!value.empty()) members.push_back(fmt::format(R"("{}": {})", key, value));
  };
  for (const std::string_view key :
       {"$schema", "partition", "deployment", "clear_colocation", "colocate"}) {
    if (const JsonValue* value = own(key)) add(key, value->to_text());
  }
  add("clear_devices", clearing_text(own("clear_devices"), cleared));
  scopes.reserve(rules.size());
  for (const DeviceRule& rule : rules) scopes.push_back(rule_text(rule));
  if (const JsonValue* list = own("scopes")) {
    for (const JsonValue& scope : list->items()) scopes.push_back(scope.to_text());
  }
  add("scopes", list_text(scopes, "  "));
  return fmt::format("{{\n  {}\n}}\n", joined(members, ",\n  "));
}

}  // namespace graphplace::optimize
