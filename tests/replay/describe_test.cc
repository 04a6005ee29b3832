// The kernel that each kind of node runs.

#include "replay/describe/node_view.h"
#include "replay/engine/kernels.h"
#include "replay/selection.h"
#include "support/graphs.h"

namespace graphplace::test {
namespace {

using namespace replay;
using namespace replay::test;

// Of the node `out`.
std::variant<Task, Unsupported> described(const std::string& lines) {
  const Analysis graph("x Placeholder shape=[2,3,10,9]\n" + lines);
  return describe_node(graph.shaped, graph.id("out"));
}

Task task(const std::string& lines) { return std::get<Task>(described(lines)); }

std::string text(const std::string& lines) {
  const auto result = described(lines);
  const auto* refused = std::get_if<Unsupported>(&result);
  return refused != nullptr ? refused->reason : size_text(std::get<Task>(result));
}

TEST_CASE("a convolution's attributes reach its kernel") {
  const Task conv = task(R"(w Placeholder shape=[3,2,3,4]
    out Conv2D x w strides=(1,1,2,1) dilations=(1,1,1,3) padding='SAME' data_format='NCHW')");
  CHECK(conv.kernel.image.height == Axis{10, 5, 3, 2, 1, 0, 1});
  CHECK(conv.kernel.image.width == Axis{9, 9, 2, 1, 3, 1, 2});
  CHECK(size_text(conv) == "2x3x10x9 k3x2 s2x1 d1x3 to 4");
  CHECK(text(R"(w Placeholder shape=[3,3,9,2]
    out DepthwiseConv2dNative x w strides=(1,1,1,1) padding='SAME')") == "2x3x10x9 k3x3 g9 to 18");
  CHECK(text("w Placeholder shape=[1,1,3,6]\n out Conv2D x w strides=(1,1,1,1) padding='SAME'") ==
        "2x3x10x9 k1x1 g3 to 6");
}

TEST_CASE("products broadcast, and an Einsum is one") {
  CHECK(text("w Placeholder shape=[9,4]\n out BatchMatMulV2 x w") == "m60 k9 n4");
  CHECK(task("w Placeholder shape=[4,10]\n out BatchMatMulV2 w x") ==
        matmul({6, 4, 10, 9, false, false, true}));
  CHECK(text("w Placeholder shape=[3,9,4]\n out BatchMatMulV2 x w") == "6x m10 k9 n4");
  const auto einsum = [](const std::string& shape, const std::string& equation) {
    return "w Placeholder shape=" + shape + "\n out Einsum x w N=2 equation='" + equation + "'";
  };
  CHECK(task(einsum("[9,4]", "...c,cd->...d")) == matmul({1, 60, 9, 4}));
  CHECK(task(einsum("[2,3,5,9]", "bhqd,bhkd->bhqk")) == matmul({6, 10, 9, 5, false, true}));
  const Task attention = task(einsum("[2,7,10,9]", "aecd,abcd->acbe"));
  CHECK(size_text(attention) == "20x m3 k9 n7 Bt");
  CHECK(attention.converts_layout);
  CHECK(task(einsum("[9,10,4]", "abcd,dce->abe")).converts_layout);
  CHECK(task(einsum("[9,4]", "abcd,de->bace")).converts_layout);
  CHECK(text(einsum("[9,4]", "abcd,de->e")) == "its equation is not a matmul");
}

TEST_CASE("operands line up as their op says") {
  CHECK(text("b Placeholder shape=[3]\n out BiasAdd x b data_format='NCHW'") ==
        "2x3x10x9 with 1x3x1x1");
  CHECK(text("m Placeholder dtype=bool shape=[2]\n out Select m x x") == "2x1x1x1 with 2x3x10x9");
  CHECK(text("m Placeholder dtype=bool shape=[9]\n out SelectV2 m x x") == "1x1x1x9 with 2x3x10x9");
  CHECK(task("h Placeholder dtype=half shape=[5]\n out Tanh h T=half") ==
        in(Element::float16, elementwise(Formula::tanh, {5})));
  CHECK(text("d Placeholder dtype=double shape=[5]\n out Tanh d T=double") ==
        "replay has no kernel for it in float64");
}

TEST_CASE("space and depth trade places by a walk through the wide image") {
  const Task deep = task("y Placeholder shape=[2,4,6,5]\n out SpaceToDepth y block_size=2");
  CHECK(deep == rearrange({2, 4, 6, 5}, {{2, 0}, {2, 1, 2}, {3, 2, 2}, {2, 1}, {2, 2}, {5, 3}}));
  Task wide = task("y Placeholder shape=[2,2,3,20]\n out DepthToSpace y block_size=2");
  CHECK(std::exchange(wide.kernel.rearrange.scatters, false));
  CHECK(wide == deep);
}

TEST_CASE("a reduction merges its axes") {
  const auto mean = [](const std::string& axes) {
    return "a Const value=" + axes + "\n out Mean x a";
  };
  CHECK(task(mean("{1,2}")) == reduce({Reduce::Kind::mean, 2, 30, 9}));
  CHECK(task(mean("{0,-1,2}")) == reduce({Reduce::Kind::mean, 1, 2, 3, 90}));
  CHECK(task(mean("{1,3}")) == reduce({Reduce::Kind::mean, 2, 3, 10, 9}));
  CHECK(task(mean("{0,2}")) == reduce({Reduce::Kind::mean, 3, 10, 9, 1, 2}));
  CHECK(task("out BiasAddGrad x") == reduce({Reduce::Kind::sum, 1, 60, 9}));
  CHECK(task("out L2Loss x") == reduce({Reduce::Kind::l2_loss, 1, 1, 1, 540}));
}

TEST_CASE("ops that rearrange are walks") {
  CHECK(task("p Const value={0,2,3,1}\n out Transpose x p") ==
        rearrange({2, 3, 10, 9}, {{2, 0}, {10, 2}, {9, 3}, {3, 1}}));
  CHECK(task("m Const value={1,1,1,4}\n out Tile x m") ==
        rearrange({2, 3, 10, 9}, {{2, 0}, {3, 1}, {10, 2}, {4, 3, 0}, {9, 3}}));
  CHECK(task(R"(b Const value={1,0,-1}
    e Const value={2,0,2}
    s Const value={1,1,-3}
    out StridedSlice x b e s Index=int32 shrink_axis_mask=1 end_mask=2)") ==
        rearrange({2, 3, 10, 9}, {{3, 1}, {3, 2, -3}, {9, 3}}, {1, 0, 9}));
  const std::string margins = R"(v Const value={1,0,0,2}
    n Const value={2,2}
    margins Reshape v n T=int32
    blocks Const value={2,3}
  )";
  const Task batched =
      rearrange({2, 3, 10, 9}, {{2, 1}, {3, 2}, {2, 0}, {2, 1, 2}, {4, 2, 3}, {9, 3}}, {0, -1});
  CHECK(task(margins + "out SpaceToBatchND x blocks margins") == batched);
  Task back =
      task(margins + "y SpaceToBatchND x blocks margins\n out BatchToSpaceND y blocks margins");
  CHECK(std::exchange(back.kernel.rearrange.scatters, false));
  CHECK(back == batched);
  CHECK(task(margins + "y Placeholder shape=[4,5]\n out Pad y margins") ==
        rearrange({4, 5}, {{5, 0}, {7, 1}}, {-1}));
}

TEST_CASE("concat and split keep the width of each piece") {
  CHECK(task(R"(y Placeholder shape=[2,3,1,9]
    none Placeholder shape=[2,3,0,9]
    a Const value={-2}!
    out ConcatV2 y none x a N=3)") == pieces(Family::concat, 6, {9, 90}));
  CHECK(task("out Pack x x N=2 axis=4") == pieces(Family::concat, 540, {1, 1}));
  CHECK(task("out Unpack x num=3 axis=1") == pieces(Family::split, 2, {90, 90, 90}));
}

TEST_CASE("sparse updates name rows of their variable") {
  const std::string table = R"(v VariableV2 shape=[5,9]
    i Placeholder dtype=int32 shape=[2,3,10]
  )";
  CHECK(task(table + "out ScatterSub v i x Tindices=int32") ==
        update({Optimizer::subtract, false, 9, 5, 60}));
  CHECK(task(table + "out ScatterUpdate v i x Tindices=int32") ==
        update({Optimizer::assign, false, 9, 60, 60}));
  CHECK(task(R"(i Placeholder dtype=int32 shape=[2,3,10,2]
    n Const value={4,5,9}
    out ScatterNd i x n Tindices=int32)") == update({Optimizer::add, false, 9, 20, 60, true}));
  CHECK(task(table + "n Const value={7}!\n out UnsortedSegmentSum x i n Tindices=int32") ==
        update({Optimizer::add, false, 9, 7, 60, true}));
}

}  // namespace
}  // namespace graphplace::test
