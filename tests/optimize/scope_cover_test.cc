#include "analysis/optimize/plan_writer.h"

#include <doctest/doctest.h>

#include <string>

namespace graphplace::optimize {
namespace {

const std::vector<bool> kOne = {false, true, false}, kTwo = {false, false, true};
const std::vector<bool> kAny = {true, true, true}, kOneOrNone = {true, true, false},
                        kTwoOrNone = {true, false, true};

// "scope/=label" or "node=label" for each rule.
std::string cover(const std::vector<NamedNeed>& needs, bool may_reset = true) {
  std::string text;
  for (const CoverRule& rule : cover_by_scopes(needs, 3, may_reset)) {
    text += (text.empty() ? "" : " ") + std::string(rule.name) + (rule.is_scope ? "/=" : "=") +
            std::to_string(rule.label);
  }
  return text;
}

TEST_CASE("a name scope that has one device takes one rule") {
  CHECK(cover({{"a/x", &kOne},
               {"a/y", &kOne},
               {"b/x", &kTwo},
               {"b/y/z", &kTwo},
               {"c", &kOne},
               {"b/free", &kAny}}) == "/=1 b/=2");
  CHECK(cover({{"a/x", &kAny}, {"b", &kOneOrNone}}).empty());
}

TEST_CASE("an exception inside a scope comes after it") {
  CHECK(cover({{"p", &kOne},
               {"q", &kOne},
               {"a/x", &kTwo},
               {"a/y", &kTwo},
               {"a/w", &kTwo},
               {"a/z", &kOne}}) == "/=1 a/=2 a/z/=1");
}

TEST_CASE("a node can differ from the scope of its own name") {
  CHECK(cover({{"a", &kTwo}, {"a/x", &kOne}, {"a/y", &kOne}, {"b", &kOne}}) == "/=1 a=2");
}

TEST_CASE("nodes that follow their variables are left without a device") {
  const std::vector<NamedNeed> needs = {{"a", &kOne},
                                        {"b", &kOne},
                                        {"c", &kOne},
                                        {"save/1", &kTwoOrNone},
                                        {"save/2", &kOneOrNone},
                                        {"save/3", &kTwoOrNone},
                                        {"save/4", &kOneOrNone}};
  CHECK(cover(needs) == "/=1 save/=0");
  CHECK(cover(needs, false).find("=0") == std::string::npos);
}

TEST_CASE("a name that ends in a slash is no scope") {
  CHECK(cover({{"a/", &kTwo}, {"a/x", &kOne}, {"a/y", &kOne}, {"b", &kOne}}) == "/=1 a/=2");
  CHECK(!cover_by_scopes({{"a/", &kTwo}, {"a/x", &kOne}, {"a/y", &kOne}}, 3, true).back().is_scope);
}

}  // namespace
}  // namespace graphplace::optimize
