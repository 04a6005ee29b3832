#include "analysis/optimize/plan_writer.h"

#include <algorithm>
#include <span>
#include <unordered_map>

namespace graphplace::optimize {
namespace {

// Each scope comes after the one around it. The first holds everything.
class ScopeTree {
 public:
  struct Scope {
    std::string_view name;
    size_t parent = 0;
    const std::vector<bool>* accepts = nullptr;  // If a node has this very name.
  };

  explicit ScopeTree(const std::vector<NamedNeed>& needs) {
    for (const auto& [name, accepts] : needs) {
      size_t scope = 0;
      for (size_t end = 1; end < name.size(); ++end) {
        if (name[end] == '/' && name[end - 1] != '/') scope = child(scope, name.substr(0, end));
      }
      scopes[child(scope, name)].accepts = accepts;
    }
  }

  std::vector<Scope> scopes = {{}};

 private:
  size_t child(size_t parent, std::string_view name) {
    const auto [entry, is_new] = ids_.try_emplace(name, scopes.size());
    if (is_new) {
      scopes.push_back({name, parent});
    }
    return entry->second;
  }

  std::unordered_map<std::string_view, size_t> ids_;
};

}  // namespace

std::vector<CoverRule> cover_by_scopes(const std::vector<NamedNeed>& needs, Label labels,
                                       bool may_reset) {
  const std::vector<ScopeTree::Scope> scopes = ScopeTree(needs).scopes;
  // The rules that are needed inside each scope, if it has each label.
  std::vector<int32_t> table(scopes.size() * labels);
  const auto costs = [&](size_t scope) { return std::span(table).subspan(scope * labels, labels); };
  const auto cheapest = [&](size_t scope) {
    const auto own = costs(scope);
    const Label device =
        static_cast<Label>(std::min_element(own.begin() + 1, own.end()) - own.begin());
    return may_reset && own[0] < own[device] ? 0 : device;
  };
  // A selector drops a scope's last slash, and would then take in more.
  const auto needs_rule = [&](size_t scope, Label inherited, Label best) {
    return costs(scope)[best] + 1 <= costs(scope)[inherited] && !scopes[scope].name.ends_with('/');
  };
  for (size_t scope = scopes.size(); scope-- > 0;) {
    for (Label label = 0; scopes[scope].accepts != nullptr && label < labels; ++label)
      costs(scope)[label] += (*scopes[scope].accepts)[label] ? 0 : 1;
    const Label best = cheapest(scope);
    for (Label label = 0; scope > 0 && label < labels; ++label) {
      costs(scopes[scope].parent)[label] +=
          needs_rule(scope, label, best) ? costs(scope)[best] + 1 : costs(scope)[label];
    }
  }

  std::vector<CoverRule> rules;
  std::vector<std::pair<Label, int32_t>> given(scopes.size());  // With the level of the next rule.
  for (size_t scope = 0; scope < scopes.size(); ++scope) {
    auto& [label, level] = given[scope] = given[scopes[scope].parent];
    if (const Label best = cheapest(scope); needs_rule(scope, label, best))
      rules.push_back({level++, label = best, true, scopes[scope].name});
    const std::vector<bool>* accepts = scopes[scope].accepts;
    if (accepts == nullptr || (*accepts)[label]) continue;
    const auto own = std::find(accepts->begin() + 1, accepts->end(), true) - accepts->begin();
    rules.push_back({level, static_cast<Label>(own), false, scopes[scope].name});
  }
  std::ranges::sort(rules);
  return rules;
}

}  // namespace graphplace::optimize
