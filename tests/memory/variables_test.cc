#include "analysis/memory/variables.h"

#include "analysis/memory/scopes.h"
#include "support/graphs.h"

namespace graphplace::test {
namespace {

std::vector<Variable> variables_of(const Analysis& graph) {
  return list_variables({graph.shaped, graph.cluster, graph.placement});
}

TEST_CASE("slots are tied by the optimizer's op, or else by name") {
  const Analysis graph(R"(
    w VariableV2 shape=[4]
    velocity VariableV2 shape=[4]
    w/adam_m VariableV2 shape=[4]
    w/steps VariableV2 shape=[]
    x Placeholder shape=[4]
    update ApplyMomentum w velocity x x x)");
  const std::vector<Variable> all = variables_of(graph);
  CHECK(all[1].slot_of == 0);
  CHECK(all[1].slot == "accum");
  CHECK(all[2].slot == "adam_m");
  CHECK_FALSE(all[3].slot_of);
}

TEST_CASE("partitions name their whole") {
  const Analysis graph(
      "t/part_0 VariableV2 shape=[4] \n t/part_0/Adam VariableV2 shape=[4] \n t/part_time "
      "VariableV2 shape=[]");
  const std::vector<Variable> all = variables_of(graph);
  CHECK(all[0].whole == "t");
  CHECK(all[1].whole == "t/Adam");
  CHECK(all[2].whole.empty());
}

TEST_CASE("a variable that nothing sets is flagged") {
  const Analysis graph(R"(
    set VariableV2 shape=[]
    counted VariableV2 shape=[]
    text VarHandleOp shape=[3] dtype=string
    x Placeholder shape=[]
    init Assign set x
    more Add counted x
    step Assign counted more)");
  const std::vector<Variable> all = variables_of(graph);
  CHECK_HAS(spell(review_variables(all).warnings), "sets 'counted' and 'text'");
  CHECK(all[2].shape.elements() == 3);
  CHECK_FALSE(all[2].bytes());
}

TEST_CASE("a scope that holds most of the bytes gives way to those inside it") {
  CHECK(telling_scopes({{"net/a/w", 40}, {"net/b/w", 40}, {"head/fc/w", 15}, {"step", 5}}) ==
        std::vector<std::string_view>{"net/a", "net/b", "head", ""});
}

}  // namespace
}  // namespace graphplace::test
