#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/finding.h"

namespace graphplace::check {

struct BuiltIn;
struct CheckInput;
struct Rules;

// One rule that was on.
struct RuleRun {
  std::string id, summary;
  Severity severity = Severity::error;
  std::string gap;          // What it could not judge; empty if it judged everything.
  bool is_skipped = false;  // It could judge nothing.
};

struct Check {
  std::vector<RuleRun> rules;
  std::vector<Finding> findings;  // Worst first.
  std::vector<Finding> accepted;  // By a baseline.
  int64_t fixed = 0;              // Findings of the baseline that are gone.
  std::optional<Severity> fail_on = Severity::error;

  std::span<const BuiltIn> built_in;

  // Whether a built-in rule answers for the errors and warnings with this code.
  bool has_rule_for(std::string_view code) const;
  bool fails(const Finding& finding) const { return fail_on && finding.severity >= *fail_on; }
  bool fails() const { return !findings.empty() && fails(findings.front()); }
};

// Holds a placed graph against the built-in rules and the user's own.
Check run_rules(const CheckInput& input, const Rules& rules);

}  // namespace graphplace::check
