#pragma once

#include <cstdint>
#include <vector>

#include "graph/plan/selector.h"
#include "graph/plan/word_finder.h"

namespace graphplace {

// Many selectors, of which a node is tested only against those that its name could match. So a
// plan may have a rule for each layer of a large graph. It views the selectors and the model.
class SelectorSet {
 public:
  SelectorSet(const std::vector<const Selector*>& selectors, const Model& model);

  // The indices of those that match, in order. Valid until the next call.
  const std::vector<int32_t>& matching(NodeId node);

 private:
  std::vector<WordFinder::Word> index(const std::vector<const Selector*>& selectors);

  const Model& model_;
  std::vector<NodeTest> tests_;
  std::vector<int32_t> for_any_name_, matches_;
  WordFinder words_;
};

// The nodes that each selector matches, in order.
std::vector<std::vector<NodeId>> select_each(const std::vector<const Selector*>& selectors,
                                             const Model& model);

// The selector of each rule.
template <class Rules>
std::vector<const Selector*> selectors_of(const Rules& rules) {
  std::vector<const Selector*> selectors;
  selectors.reserve(rules.size());
  for (const auto& rule : rules) selectors.push_back(&rule.match);
  return selectors;
}

}  // namespace graphplace
