#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace graphplace::optimize {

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

}  // namespace graphplace::optimize
