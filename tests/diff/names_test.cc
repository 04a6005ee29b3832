// What a diff makes of names alone.

#include "analysis/diff/comparison.h"
#include "support/graphs.h"

namespace graphplace::test {
namespace {

using namespace diff;

TEST_CASE("a stem leaves out numbers, and outer scopes if asked") {
  CHECK(stem_of("dense_7/kernel") == stem_of("dense/kernel"));
  CHECK(stem_of("dense/kernel") != stem_of("dense/bias"));
  CHECK(stem_of("a/dense/kernel") != stem_of("dense/kernel"));
  CHECK(stem_of("a/dense_2/kernel", 2) == stem_of("dense/kernel", 2));
}

TEST_CASE("only the numbers of lowering are dropped") {
  CHECK(unnumbered("while_1/body/_17/add_2") == "while_1/body/_/add_2");
  CHECK(unnumbered("Func/a/_3/input/_45") == "Func/a/_/input/_");
  CHECK(unnumbered("a/_private/_7x") == "a/_private/_7x");
}

TEST_CASE("a fold is named by the deepest whole scope, and the largest comes first") {
  Folder folder;
  folder.add("net/conv1/a", Size::exactly(1), 0, 1);
  folder.add("net/conv10/a", Size::exactly(2), 0, 1);
  folder.add("v", Size::exactly(4), 0, 1);
  folder.add("v/read", Size::unknown(), 0, 1);
  folder.add("net/conv1/b", Size::exactly(9), 1, 0);
  std::string spelled;
  for (const Fold& fold : folder.folds()) spelled += fold.label + " " + amount(fold.bytes) + "; ";
  CHECK(spelled == "net/conv1/b 9 B; v/* 4 B+; net/* 3 B; ");
}

}  // namespace
}  // namespace graphplace::test
