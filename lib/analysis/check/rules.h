#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/finding.h"
#include "graph/plan/selector.h"

namespace graphplace::check {

struct BuiltIn;

// What a rules file says of a built-in rule.
struct Settings {
  bool is_off = false;
  std::optional<Severity> severity;
  std::optional<Selector> ignore;
  std::optional<int64_t> min_bytes;
  std::optional<double> min_share;
};

// A rule of the user's: the nodes that match are on one of `on`, and on none of `not_on`.
struct Requirement {
  std::string id, why, place;
  Severity severity = Severity::error;
  Selector match;
  std::vector<DeviceSpec> on, not_on;
};

struct Rules {
  std::map<std::string, Settings, std::less<>> settings;
  std::vector<Requirement> requirements;
};

// Throws Error, which names the line and key.
Rules parse_rules(std::string_view text, const std::string& file,
                  std::span<const BuiltIn> built_in);

}  // namespace graphplace::check
