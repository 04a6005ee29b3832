#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "base/diagnostic.h"
#include "plan/device_functions.h"
#include "plan/plan.h"

namespace graphplace {

// What a scope met as the plan was applied.
struct ScopeUse {
  std::vector<bool> selected;
  int64_t matched = 0;
  int64_t colocated = 0;
  int64_t bound = 0;  // Nodes whose request TensorFlow derives from another's.
  NodeId bound_example = kNoNode;
  int64_t hidden = 0;                              // By an inner "device": null.
  std::pair<NodeId, std::string_view> colocation;  // The first such node, and its target.
  bool changed_some = false;
  bool has_effect = false;  // Something that it did is left in a final request.
};

Diagnostic matches_nothing(const Rule& rule, const Model& model);
Diagnostic changes_nothing(const Rule& rule, const Mismatch& why);

// Warns of each name or scope in a list that matches nothing, though others do. Lists of ops are
// often wider than one graph on purpose.
void review_listed_values(const Rule& rule, const Model& model, std::vector<Diagnostic>& warnings);

// Adds a warning for each way in which the scope does less than its author will expect.
void review_scope(const Scope& scope, const ScopeUse& use, const ScopeEnvironment& environment,
                  std::vector<Diagnostic>& warnings);

}  // namespace graphplace
