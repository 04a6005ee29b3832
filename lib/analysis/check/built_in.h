#pragma once

#include <span>
#include <string_view>

#include "analysis/check/rule_context.h"

namespace graphplace::check {

struct BuiltIn {
  std::string_view id;
  Severity severity;
  std::string_view summary;
  void (*judge)(RuleContext&) = nullptr;
  // The errors and warnings that it answers for. Without `judge`, they are its findings.
  std::string_view codes;
  std::string_view keys;       // Its own settings.
  bool is_about_nodes = true;  // Otherwise a finding's nodes are only examples.
};

using BuiltInRules = std::span<const BuiltIn>;
const BuiltIn* find_built_in(BuiltInRules rules, std::string_view id);

// A warning that the answer may not be the one asked for. Its code is the rule's id.
constexpr BuiltIn doubt(std::string_view code, std::string_view summary,
                        Severity severity = Severity::warning) {
  return {.id = code, .severity = severity, .summary = summary, .codes = code};
}

// The rules that hold for any framework, which lists them among its own.
void judge_budget(RuleContext& context);
void judge_balance(RuleContext& context);
void judge_round_trips(RuleContext& context);
inline constexpr BuiltIn kOverBudget = {"over_budget",
                                        Severity::error,
                                        "A step does not fit a device's budget, or may not",
                                        judge_budget,
                                        "does_not_fit size_overflow unknown_verdict",
                                        "",
                                        false};
inline constexpr BuiltIn kRoundTrip = {"round_trip",
                                       Severity::warning,
                                       "A large tensor crosses to another device and comes back",
                                       judge_round_trips,
                                       "",
                                       "min_bytes"};

}  // namespace graphplace::check
