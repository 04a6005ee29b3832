#pragma once

#include <cstdint>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "base/diagnostic.h"
#include "graph/plan/plan.h"
#include "tensorflow/plan/device_functions.h"

namespace graphplace::tf {

// What a scope met as the plan was applied.
struct ScopeUse {
  std::vector<NodeId> variables;  // Those that it matched, if it treats variables apart.
  int64_t matched = 0;
  int64_t colocated = 0;
  int64_t bound = 0;  // Nodes whose request TensorFlow derives from another's.
  NodeId bound_example = kNoNode;
  int64_t hidden = 0;                              // By an inner "device": null.
  std::pair<NodeId, std::string_view> colocation;  // The first such node, and its target.
  bool changed_some = false;
  bool has_effect = false;  // Something that it did is left in a final request.
};

bool treats_variables_apart(const Scope& scope);

// Warns of each way in which a plan's rules do less than their author will expect.
class PlanReview {
 public:
  PlanReview(const Plan& plan, const Model& model, std::vector<Diagnostic>& warnings);
  PlanReview(const std::vector<PartitionRule>& rules, const Model& model,
             std::vector<Diagnostic>& warnings);

  // For a rule that clears, colocates or partitions. `why_idle` is shown if it changed nothing.
  void review_rule(const Rule& rule, bool has_matched, bool has_changed, const Mismatch& why_idle);
  void review_scope(const Scope& scope, const ScopeUse& use, const ScopeEnvironment& environment);

 private:
  void matches_nothing(const Rule& rule, const std::string& place);

  const Model& model_;
  std::vector<Diagnostic>& warnings_;
  std::set<const std::string*> idle_values_;  // Of lists of names and scopes.
  int64_t explained_ = 0;
};

}  // namespace graphplace::tf
