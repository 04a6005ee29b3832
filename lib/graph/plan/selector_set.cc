#include "graph/plan/selector_set.h"

#include <algorithm>
#include <map>
#include <queue>

#include "graph/model.h"

namespace graphplace {
namespace {

using Pieces = std::vector<std::string_view>;

// The runs of text that each match of a glob holds. What follows a '[' is left out.
Pieces literal_runs(std::string_view glob) {
  glob = glob.substr(0, glob.find('['));
  Pieces runs;
  while (!glob.empty()) {
    const size_t end = std::min(glob.find_first_of("*?"), glob.size());
    if (end > 0) runs.push_back(glob.substr(0, end));
    glob.remove_prefix(std::min(end + 1, glob.size()));
  }
  return runs;
}

// A name that passes holds all the pieces of one of the values. Nothing if any name may pass.
std::optional<std::vector<Pieces>> pieces_by_value(const Selector& selector) {
  const auto& values = selector.scopes ? selector.scopes : selector.names;
  if (!values) return std::nullopt;
  std::vector<Pieces> all;
  for (const std::string_view value : *values) {
    const std::string_view scope = value.substr(0, value.find_last_not_of('/') + 1);
    all.push_back(selector.scopes ? Pieces(scope.empty() ? 0 : 1, scope) : literal_runs(value));
    if (all.back().empty()) return std::nullopt;
  }
  return all;
}

}  // namespace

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

SelectorSet::SelectorSet(const std::vector<const Selector*>& selectors, const Model& model)
    : model_(model), words_(index(selectors)) {
  tests_.reserve(selectors.size());
  for (const Selector* selector : selectors) tests_.push_back(make_test(*selector, model));
}

std::vector<WordFinder::Word> SelectorSet::index(const std::vector<const Selector*>& selectors) {
  // These are quicker to test than to look for.
  constexpr size_t kFewSelectors = 4;
  std::vector<std::pair<Pieces, int32_t>> values;
  std::map<std::string_view, int32_t> uses;
  for (int32_t id = 0; id < std::ssize(selectors); ++id) {
    const auto all =
        selectors.size() > kFewSelectors ? pieces_by_value(*selectors[id]) : std::nullopt;
    if (!all) for_any_name_.push_back(id);
    for (size_t i = 0; all && i < all->size(); ++i) {
      for (const std::string_view piece : (*all)[i]) ++uses[piece];
      values.emplace_back((*all)[i], id);
    }
  }
  // The piece that the fewest others share tells most.
  const auto is_rarer = [&](std::string_view a, std::string_view b) {
    return std::pair(uses[a], b.size()) < std::pair(uses[b], a.size());
  };
  std::vector<WordFinder::Word> words;
  words.reserve(values.size());
  for (const auto& [pieces, id] : values)
    words.push_back({*std::ranges::min_element(pieces, is_rarer), id});
  return words;
}

const std::vector<int32_t>& SelectorSet::matching(NodeId node) {
  matches_.clear();
  words_.find(model_.graph.name(node), matches_);
  if (const NodeId original = model_.original(node); original != kNoNode) {
    words_.find(model_.source->graph.name(original), matches_);
  }
  const bool is_sorted = matches_.empty();
  matches_.insert(matches_.end(), for_any_name_.begin(), for_any_name_.end());
  if (!is_sorted) sort_unique(matches_);
  std::erase_if(matches_, [&](int32_t id) { return !tests_[id](node); });
  return matches_;
}

std::vector<std::vector<NodeId>> select_each(const std::vector<const Selector*>& selectors,
                                             const Model& model) {
  if (selectors.empty()) return {};
  std::vector<std::vector<NodeId>> selected(selectors.size());
  SelectorSet set(selectors, model);
  for (NodeId node = 0; node < model.graph.size(); ++node) {
    for (const int32_t index : set.matching(node)) selected[index].push_back(node);
  }
  return selected;
}

}  // namespace graphplace
