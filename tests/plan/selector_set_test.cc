#include "graph/plan/selector_set.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <set>

#include "support/graphs.h"

namespace graphplace::test {
namespace {

std::string random_text(std::mt19937& random, const std::vector<std::string>& pieces, size_t most) {
  std::string text;
  for (size_t i = 1 + random() % most; i > 0; --i) text += pieces[random() % pieces.size()];
  return text;
}

TEST_CASE("words are found inside and across each other") {
  const WordFinder finder({{"aba", 0}, {"ba", 1}, {"abab", 2}, {"c", 3}, {"ba", 4}});
  std::vector<int32_t> ids;
  finder.find("aababa", ids);
  std::sort(ids.begin(), ids.end());
  CHECK(ids == std::vector<int32_t>{0, 0, 1, 1, 2, 4, 4});
}

TEST_CASE("a set of selectors matches what each does alone") {
  std::mt19937 random(1);
  std::set<std::string> names;
  while (names.size() < 200)
    names.insert("a" + random_text(random, {"a", "b", "/a", "/b", "1"}, 6));
  std::string lines;
  for (const std::string& name : names) lines += fmt::format("{} NoOp\n", name);
  const Analysis graph(lines);

  const std::vector<std::string> pieces = {"a", "a", "b", "/", "1", "*", "?", "[ab]", "[!a]"};
  std::vector<Rule> rules(300);
  for (Rule& rule : rules) {
    auto& values = random() % 2 == 0 ? rule.match.names : rule.match.scopes;
    values = {random_text(random, pieces, 5), random_text(random, pieces, 5)};
    if (random() % 8 == 0) rule.match = {.excluded = {rule.match}};
  }
  SelectorSet set(selectors_of(rules), graph.model);
  std::vector<std::vector<bool>> together(rules.size(), std::vector<bool>(names.size()));
  for (NodeId node = 0; node < graph.model.graph.size(); ++node) {
    const std::vector<int32_t>& ids = set.matching(node);
    CHECK(std::adjacent_find(ids.begin(), ids.end(), std::greater_equal()) == ids.end());
    for (const int32_t id : ids) together[id][node] = true;
  }
  int matching_some = 0;
  for (size_t id = 0; id < rules.size(); ++id) {
    CHECK(together[id] == select(rules[id].match, graph.model));
    matching_some += selects_nothing(rules[id].match, graph.model) ? 0 : 1;
  }
  CHECK(matching_some > 50);
}

}  // namespace
}  // namespace graphplace::test
