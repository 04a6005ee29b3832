#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/containers.h"
#include "graph/plan/selector.h"

namespace graphplace {

// Finds which of many words a text holds, in one pass over it: Aho and Corasick's automaton.
class WordFinder {
 public:
  // A word that is not empty, and what to report for it. Neither need be unique.
  struct Word {
    std::string_view text;
    int32_t id;
  };

  explicit WordFinder(const std::vector<Word>& words);

  // Appends the id of a word once for each time that it occurs.
  void find(std::string_view text, std::vector<int32_t>& ids) const;

 private:
  static constexpr int32_t kRoot = 0;

  // Stands for the start of some words. No edge leads to the root, so it also stands for none.
  struct State {
    char letter = 0;
    int32_t first_child = kRoot, next_sibling = kRoot;
    int32_t fallback = kRoot;  // Its longest proper suffix that is a state.
    int32_t word = kRoot;      // Its longest suffix that is a whole word.
  };

  int32_t child(int32_t state, char letter) const;
  int32_t step(int32_t state, char letter) const;
  void link_suffixes();

  std::vector<State> states_ = {State()};
  std::vector<std::vector<int32_t>> ids_;  // By state.
};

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
  return transformed(rules, [](const auto& rule) { return &rule.match; });
}

}  // namespace graphplace
