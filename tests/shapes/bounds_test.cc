// Sizes that depend on data or on a loop's iterations.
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
  CHECK(graph.shapes.iterations[1].most == 100);
}

TEST_CASE("a steady loop is counted, not followed") {
  const Analysis graph("start Placeholder shape=[3] \n" + loop_lines("2000000000", "new_x Neg x"));
  CHECK(graph.shapes.iterations[1].least == 2'000'000'000);
  CHECK(graph.shaped.facts({graph.id("iterations"), 0}).values == Values{2'000'000'000});
}

TEST_CASE("a loop that its data ends has its limit as a bound, or else needs --iterations") {
  const std::string start = "start Placeholder shape=[] \n";
  const Iterations limited =
      Analysis(start + loop_lines("300", "new_x Neg x", kLimitedDataTest)).shapes.iterations[1];
  CHECK(limited.least == 0);
  CHECK(limited.most == 300);
  const std::string endless = start + loop_lines("300", "new_x Neg x", kDataTest);
  CHECK_FALSE(Analysis(endless).shapes.iterations[1].most);
  CHECK(Analysis(endless, {.shapes = {.iterations = {{"loop", 77}}}}).shapes.iterations[1].least ==
        77);
}

TEST_CASE("an input from outside a loop must enter it") {
  const Analysis graph("start Placeholder shape=[3] \n" + loop_lines("5", "new_x Add x start"));
  CHECK_HAS(graph.shapes.mismatches.at(graph.id("new_x")).cause,
            "its input 'start' are not in the same loop");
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

TEST_CASE("what starts at a count is largest when the count is 0") {
  const Analysis graph(std::string(kMasked) + R"(
    count Shape places T=int64
    k Size places T=int64
    n Const value={100}!
    one Const value={1}!
    ones Const value={1}
    tail StridedSlice rows count count ones Index=int32 end_mask=1
    numbers Range k n one Tidx=int32
    rest Const value={-1}
    sizes ConcatV2 count rest zero N=2 T=int32
    parts SplitV rows sizes zero num_split=2 Tlen=int32
    all Const value={100}
    share FloorDiv all count T=int32
    divided Fill share zero T=int32
    negative Neg count T=int32
    left Add all negative T=int32
    added Fill left zero T=int32)");
  CHECK(bound(graph, "tail") == "[100, 8]");
  CHECK(bound(graph, "numbers") == "[100]");
  CHECK(bound(graph, "parts:1") == "[100, 8]");
  CHECK(bound(graph, "divided") == "[100]");
  CHECK(bound(graph, "added") == "[?]");
}

TEST_CASE("a loop that counts up from a count may start at 0") {
  std::string lines = loop_lines("100", "new_x Neg x");
  lines.replace(lines.find("Enter zero"), 10, "Enter k");
  const Analysis graph(
      "mask Placeholder dtype=bool shape=[100] \n found Where mask T=bool \n k Size found T=int64 "
      "\n"
      "start Placeholder shape=[3] \n" +
      lines);
  CHECK(graph.shapes.iterations[1].most == 100);
}

TEST_CASE("a slice's gradient has the shape of its input, wherever the slice begins") {
  const Analysis graph(R"(
    gradient Placeholder shape=[4,5]
    begin Placeholder dtype=int32 shape=[2]
    rest Const value={6,3}
    column Const value={2,1}
    after Sub rest begin T=int32
    first Reshape begin column T=int32
    second Reshape after column T=int32
    one Const value={1}!
    margins ConcatV2 first second one N=2 T=int32
    out Pad gradient margins)");
  CHECK(graph.shape("out") == "[10, 8]");
}

TEST_CASE("sparse inputs are told from dense ones") {
  const auto rows = [](const std::string& lines) {
    return Analysis(lines, {.shapes = {.batch = 8, .values_per_example = {{"", 5}}}}).shape("x");
  };
  const std::string x = "x Placeholder dtype=int64 shape=[?] \n",
                    y = "y Placeholder dtype=int64 shape=[?] \n";
  const std::string matrix = "m Placeholder dtype=int64 shape=[?,2] \n";
  CHECK(rows(matrix + x + "sizes Placeholder dtype=int64 shape=[2]") == "[40]");
  CHECK(rows(matrix + x + y) == "[8]");
  CHECK(rows(x + y + "a Sub x y T=int64 \n b Sub y x T=int64") == "[8]");
  CHECK(
      rows(
          x + y +
          "t Placeholder shape=[9,2] \n bag SparseSegmentSum t x y Tidx=int64 Tsegmentids=int64") ==
      "[40]");
  CHECK(rows(x + "row_splits Placeholder dtype=int64 shape=[?]") == "[40]");
}

TEST_CASE("a dataset's batch is a bound, and another --batch is a warning") {
  constexpr std::string_view kLines = R"(
    rows Placeholder shape=[?,4]
    slices TensorSliceDataset rows Toutput_types=<float> output_shapes=[[4]]
    size Const value={256}!
    batches BatchDataset slices size output_types=<float> output_shapes=[[?,4]]
    iterator IteratorV2 shared_name='' container='' output_types=<float> output_shapes=[[?,4]]
    make MakeIterator batches iterator
    next IteratorGetNext iterator output_types=<float> output_shapes=[[?,4]])";
  CHECK(bound(Analysis(kLines), "next") == "[256, 4]");
  const Analysis other(kLines, {.shapes = {.batch = 8}});
  CHECK(other.shape("next") == "[8, 4]");
  CHECK(other.shape("rows") == "[?, 4]");
  CHECK(other.shapes.other_batches.at(other.id("next")) == 256);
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
  const Analysis counted(kLines, {.shapes = {.batch = 8, .values_per_example = {{"ids", 5}}}});
  CHECK(counted.shape("ids/indices") == "[40, 2]");
  CHECK(counted.shape("filled:2") == "[8]");
  CHECK(bound(counted, "filled:1") == "[48]");
}

}  // namespace
}  // namespace graphplace::test
