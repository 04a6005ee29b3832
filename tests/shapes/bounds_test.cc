// Sizes that depend on data or on a loop's turns.
#include "support/graphs.h"
#include "support/loops.h"

namespace graphplace::test {
namespace {

std::string bound(const Analysis& graph, std::string_view name) {
  const TensorName tensor = TensorName::parse(name);
  return graph.shaped.bound({graph.id(tensor.node), tensor.slot}).to_string();
}

const std::string kGrowing =
    "axis Const ^i value={0}! \n row Enter start frame_name='loop' is_constant=true \n"
    "new_x ConcatV2 x row axis N=2";

TEST_CASE("a loop is followed to its end") {
  const Analysis graph("start Placeholder shape=[1,3] \n" + loop_lines("100", kGrowing));
  CHECK(graph.shape("result") == "[101, 3]");
  CHECK(graph.shape("new_x") == "[?, 3]");
  CHECK(bound(graph, "new_x") == "[101, 3]");
  CHECK(graph.shapes.turns[1].most == 100);
}

TEST_CASE("a steady loop is counted, not followed") {
  const Analysis graph("start Placeholder shape=[3] \n" + loop_lines("2000000000", "new_x Neg x"));
  CHECK(graph.shapes.turns[1].least == 2'000'000'000);
  CHECK(graph.shaped.facts({graph.id("turns"), 0}).values == Values{2'000'000'000});
}

TEST_CASE("a loop that its data ends has its limit as a bound, or else needs --iterations") {
  const std::string start = "start Placeholder shape=[] \n";
  const Turns limited =
      Analysis(start + loop_lines("300", "new_x Neg x", kLimitedDataTest)).shapes.turns[1];
  CHECK(limited.least == 0);
  CHECK(limited.most == 300);
  const std::string endless = start + loop_lines("300", "new_x Neg x", kDataTest);
  CHECK_FALSE(Analysis(endless).shapes.turns[1].most);
  CHECK(Analysis(endless, {.shapes = {.iterations = {"loop=77"}}}).shapes.turns[1].least == 77);
}

TEST_CASE("an input from outside a loop must enter it") {
  const Analysis graph("start Placeholder shape=[3] \n" + loop_lines("5", "new_x Add x start"));
  CHECK_HAS(graph.shapes.mismatches.at(graph.id("new_x")).cause, "its input 'start' is not");
}

constexpr std::string_view kMasked = R"(
  rows Placeholder shape=[100,8]
  mask Placeholder dtype=bool shape=[100]
  found Where mask T=bool
  places Squeeze found T=int64 squeeze_dims=(1)
  zero Const value={0}!
  kept GatherV2 rows places zero Tparams=float Tindices=int64 Taxis=int32
)";

TEST_CASE("a bound is carried downstream, and is never taken for the size") {
  const Analysis graph(std::string(kMasked) + "sizes Shape kept \n out Fill sizes zero T=int32");
  CHECK(graph.shape("out") == "[?, 8]");
  CHECK(bound(graph, "out") == "[100, 8]");
}

TEST_CASE("what shrinks as a bound grows keeps its own bound") {
  const Analysis graph(std::string(kMasked) + R"(
    count Shape places T=int64
    all Const value={100}
    rest Sub all count T=int32
    out Fill rest zero T=int32)");
  CHECK(bound(graph, "out") == "[100]");
}

TEST_CASE("two bounds of one size need not agree") {
  const Analysis graph(std::string(kMasked) + R"(
    ids Placeholder dtype=int32 shape=[30]
    distinct Unique ids T=int32
    others GatherV2 rows distinct zero Tparams=float Tindices=int32 Taxis=int32
    out Add kept others)");
  CHECK(graph.shapes.mismatches.empty());
  CHECK(bound(graph, "out") == "[100, 8]");
}

TEST_CASE("Unique gives no more than the rows that it indexes") {
  const Analysis graph(R"(
    ids Placeholder dtype=int32 shape=[5000]
    distinct Unique ids T=int32
    w VarHandleOp shape=[40,2]
    rows ResourceGather w distinct Tindices=int32)");
  CHECK(graph.shape("rows") == "[?, 2]");
  CHECK(bound(graph, "rows") == "[40, 2]");
}

TEST_CASE("--batch never counts the values of a sparse input") {
  constexpr std::string_view kLines = R"(
    ids/values Placeholder dtype=int64 shape=[?]
    ids/indices Placeholder dtype=int64 shape=[?,2]
    ids/shape Placeholder dtype=int64 shape=[2]
    dense Placeholder shape=[?]
    fill Placeholder dtype=int64 shape=[]
    filled SparseFillEmptyRows ids/indices ids/values ids/shape fill T=int64)";
  const Analysis open(kLines, {.shapes = {.batch = 8}});
  CHECK(open.shape("dense") == "[8]");
  CHECK(open.shape("ids/values") == "[?]");
  CHECK(open.shape("ids/indices") == "[?, 2]");
  const Analysis counted(kLines, {.shapes = {.batch = 8, .values_per_example = {"ids=5"}}});
  CHECK(counted.shape("ids/indices") == "[40, 2]");
  CHECK(counted.shape("filled:2") == "[8]");
  CHECK(bound(counted, "filled:1") == "[48]");
}

}  // namespace
}  // namespace graphplace::test
