#include "analysis/check/rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/check/rule_context.h"
#include "base/json/value.h"
#include "base/text.h"
#include "graph/plan/plan.h"

namespace graphplace::check {
namespace {

// Nothing for "off".
std::optional<Severity> read_severity(const JsonValue& value) {
  const std::string& word = value.as_string();
  const auto severity = parse_severity(word);
  if (!severity && word != "off") {
    value.fail(fmt::format("'{}' is not a severity", word),
               suggest(word, {"error", "warning", "note", "off"}));
  }
  return severity;
}

Settings read_settings(const JsonValue& value, const BuiltIn& rule) {
  Settings settings;
  const bool is_object = value.kind() == JsonValue::Kind::object;
  if (const JsonValue* severity = is_object ? value.find("severity") : &value) {
    settings.severity = read_severity(*severity);
    settings.is_off = !settings.severity;
  }
  if (!is_object) return settings;
  value.allow_keys(fmt::format("severity {} {}", rule.is_about_nodes ? "ignore" : "", rule.keys));
  if (const JsonValue* ignore = value.find("ignore")) settings.ignore = read_selectors(*ignore);
  if (const JsonValue* bytes = value.find("min_bytes")) settings.min_bytes = bytes->as_bytes();
  if (const JsonValue* share = value.find("min_share")) {
    settings.min_share = share->as_real();
    if (share->as_real() < 0 || share->as_real() > 1)
      share->fail("this is not a share", "give a number from 0 to 1, such as 0.05");
  }
  return settings;
}

std::vector<DeviceSpec> read_devices(const JsonValue* value) {
  std::vector<DeviceSpec> devices;
  if (value == nullptr) return devices;
  for (const JsonValue* each : value->one_or_many()) {
    devices.push_back(read_device(*each));
    if (devices.back().empty()) each->fail("this is every device", "name a job, a task or a type");
  }
  if (devices.empty()) value->fail("the list is empty", "name at least one device");
  return devices;
}

std::string read_id(const JsonValue& value, std::set<std::string>& taken) {
  const std::string& id = value.as_string();
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  if (id.empty() || !std::ranges::all_of(id, is_plain))
    value.fail(fmt::format("'{}' cannot be an id", id), "use letters, digits and _ - .");
  if (!taken.insert(id).second)
    value.fail(fmt::format("another rule has the id '{}'", id), "choose another");
  return id;
}

void read_requirement(const JsonValue& object, std::set<std::string>& ids,
                      std::vector<Requirement>& requirements) {
  object.allow_keys("id severity match on not_on why");
  Requirement rule{.id = read_id(object.at("id"), ids),
                   .place = object.place(),
                   .match = read_selector(object.at("match")),
                   .on = read_devices(object.find("on")),
                   .not_on = read_devices(object.find("not_on"))};
  if (rule.on.empty() && rule.not_on.empty())
    object.fail("this rule names no device", R"(add "on" or "not_on")");
  if (const JsonValue* why = object.find("why")) rule.why = why->as_string();
  const JsonValue* given = object.find("severity");
  const auto severity = given != nullptr ? read_severity(*given) : Severity::error;
  if (!severity) {
    ids.erase(rule.id);
    return;
  }
  rule.severity = *severity;
  requirements.push_back(std::move(rule));
}

}  // namespace

Rules parse_rules(std::string_view text, const std::string& file, BuiltInRules built_in) {
  const JsonValue root = JsonValue::parse(text, file);
  if (const JsonValue* scopes = root.find("scopes"))
    scopes->fail("this is a plan, not a rules file", "pass the file with --plan");
  if (const JsonValue* findings = root.find("findings"))
    findings->fail("this is a report, not a rules file", "pass the file with --baseline");
  root.allow_keys("$schema version rules require");
  if (const JsonValue* version = root.find("version")) version->as_integer(1, 1);
  Rules rules;
  if (const JsonValue* settings = root.find("rules")) {
    if (settings->kind() == JsonValue::Kind::array) {
      settings->fail("\"rules\" is an object, which sets the built-in rules by their ids",
                     "list rules of your own under \"require\"");
    }
    std::string ids;
    for (const BuiltIn& rule : built_in) ids.append(rule.id).append(" ");
    settings->allow_keys(ids);
    for (const JsonValue& value : settings->members())
      rules.settings[value.key()] = read_settings(value, *find_built_in(built_in, value.key()));
  }
  if (const JsonValue* own = root.find("require")) {
    std::set<std::string> ids;
    for (const BuiltIn& rule : built_in) ids.emplace(rule.id);
    for (const JsonValue& object : own->items()) read_requirement(object, ids, rules.requirements);
  }
  return rules;
}

}  // namespace graphplace::check
