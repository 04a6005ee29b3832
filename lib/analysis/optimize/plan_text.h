#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/value.h"
#include "graph/device_spec.h"

namespace graphplace::optimize {

struct DeviceRule {
  std::string_view action;           // "device" or "override".
  std::optional<DeviceSpec> device;  // Nothing for null.
  std::string_view key;              // "scope" or "name"; empty for all nodes.
  std::vector<std::string_view> values;
  std::vector<std::string_view> excluded;  // Names.
};

// A plan file with a name on each line: the user's plan, if there is one, with `rules` around its
// scopes, and the file's requests dropped that `cleared` selects.
std::string plan_text(const JsonValue* users, const std::vector<std::string>& cleared,
                      const std::vector<DeviceRule>& rules);

}  // namespace graphplace::optimize
