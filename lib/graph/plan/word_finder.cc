#include "graph/plan/word_finder.h"

#include <queue>

namespace graphplace {

WordFinder::WordFinder(const std::vector<Word>& words) {
  for (const Word& word : words) {
    int32_t state = kRoot;
    for (const char letter : word.text) {
      if (child(state, letter) == kRoot) {
        states_.push_back({.letter = letter, .next_sibling = states_[state].first_child});
        states_[state].first_child = static_cast<int32_t>(states_.size() - 1);
      }
      state = child(state, letter);
    }
    ids_.resize(states_.size());
    ids_[state].push_back(word.id);
  }
  link_suffixes();
}

int32_t WordFinder::child(int32_t state, char letter) const {
  int32_t each = states_[state].first_child;
  while (each != kRoot && states_[each].letter != letter) each = states_[each].next_sibling;
  return each;
}

int32_t WordFinder::step(int32_t state, char letter) const {
  for (;; state = states_[state].fallback) {
    const int32_t next = child(state, letter);
    if (next != kRoot || state == kRoot) return next;
  }
}

// Shorter states go first, as each suffix is shorter.
void WordFinder::link_suffixes() {
  for (std::queue<int32_t> pending({kRoot}); !pending.empty(); pending.pop()) {
    const int32_t parent = pending.front();
    for (int32_t id = states_[parent].first_child; id != kRoot; id = states_[id].next_sibling) {
      State& state = states_[id];
      if (parent != kRoot) state.fallback = step(states_[parent].fallback, state.letter);
      state.word = ids_[id].empty() ? states_[state.fallback].word : id;
      pending.push(id);
    }
  }
}

void WordFinder::find(std::string_view text, std::vector<int32_t>& ids) const {
  if (ids_.empty()) return;
  int32_t state = kRoot;
  for (const char letter : text) {
    state = step(state, letter);
    for (int32_t word = states_[state].word; word != kRoot;
         word = states_[states_[word].fallback].word) {
      ids.insert(ids.end(), ids_[word].begin(), ids_[word].end());
    }
  }
}

}  // namespace graphplace
