#pragma once

#include <string>
#include <vector>

#include "analysis/check/rule_context.h"

namespace graphplace::check {

// The user's own rules. Their nodes are found in one pass, as there may be a rule for each layer.
class Requirements {
 public:
  Requirements(const CheckInput& subject, const std::vector<Requirement>& rules);

  void judge(RuleContext& context, size_t index);

 private:
  // One value of a list, which a misspelling would switch off.
  struct Value {
    Selector alone;
    std::string text;
    bool is_idle = false;
  };

  static std::vector<Value> doubtful_values(const CheckInput& subject, const Selector& match);
  Mismatch explain(const Selector& selector);

  const Model& model_;
  const std::vector<Requirement>& rules_;
  std::vector<std::vector<NodeId>> selected_;
  std::vector<std::vector<Value>> values_;
  int explained_ = 0;
};

}  // namespace graphplace::check
