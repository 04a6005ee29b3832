#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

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

}  // namespace graphplace
