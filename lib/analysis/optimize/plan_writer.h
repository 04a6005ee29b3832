#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/optimize/search_space.h"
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

// What a rule gives its nodes. 0 is what they have without any rule.
using Label = int32_t;

struct NamedNeed {
  std::string_view name;
  const std::vector<bool>* accepts;  // For each label; at least one but 0, or else all.
};

struct CoverRule {
  int32_t level;  // How many rules lie around it. Later levels win.
  Label label;
  bool is_scope;          // If not, it is for the node of that name alone.
  std::string_view name;  // Empty for all nodes.

  auto operator<=>(const CoverRule&) const = default;
};

// The fewest nested name scopes under which each name gets a label that it accepts, in order.
// Unless `may_reset`, no rule gives label 0.
std::vector<CoverRule> cover_by_scopes(const std::vector<NamedNeed>& needs, Label labels,
                                       bool may_reset);

// Whether a node whose device changes no figure may get that of the scope around it.
enum class Fidelity : uint8_t { figures, nodes };

struct WrittenPlan {
  std::string text;
  int64_t names = 0;  // Of scopes and nodes, in the rules that were added.
};

// A plan that puts each node of the graph on its one of `devices`.
WrittenPlan write_plan(const SearchSpace& space, const std::vector<DeviceId>& devices,
                       Fidelity fidelity);

}  // namespace graphplace::optimize
