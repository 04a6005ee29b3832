#include "replay/describe_node.h"
#include "replay/replay.h"
#include "report/sections.h"
#include "support/graphs.h"

namespace graphplace::test {
namespace {

using namespace replay;

constexpr std::string_view kGraph = R"(
  x Placeholder shape=[64,64]
  a MatMul x x
  b MatMul a x
  c MatMul b x transpose_b=true
  d Relu c
  e Softmax d
  half Cast e SrcT=float DstT=half
  out Neg half T=half)";

Replay replayed(const Analysis& graph, const Step& step, size_t top, Outcome first_outcome) {
  int calls = 0;
  const auto measure = [&](const Kernel&) {
    return Measurement{calls++ == 0 ? first_outcome : Outcome::verified, "the detail"};
  };
  return replay_step(graph.shaped, step, top, measure, [](size_t, size_t, std::string_view) {});
}

TEST_CASE("equal nodes make one kernel, ranked by the cost of all its calls") {
  const Analysis graph(kGraph);
  const Selection selection = select_kernels(graph.shaped, graph.step("out"));
  REQUIRE(selection.ranked.size() == 3);
  CHECK(selection.ranked[0].nodes == std::vector<NodeId>{graph.id("a"), graph.id("b")});
  CHECK(selection.ranked[1].kernel.matmul.transpose_b);
  CHECK(selection.ranked[2].op == "Relu");
  REQUIRE(selection.skipped.size() == 3);
  CHECK(selection.skipped[0].op == "Softmax");
  CHECK(selection.skipped[2].reason == "its data is float16, not float32");
}

TEST_CASE("a skipped kernel makes room for the next, and a wrong one is a finding") {
  const Analysis graph(kGraph);
  const Step step = graph.step("out");
  const Replay skipping = replayed(graph, step, 1, Outcome::skipped);
  REQUIRE(skipping.kernels.size() == 1);
  CHECK(skipping.kernels[0].nodes == std::vector<NodeId>{graph.id("c")});
  CHECK(skipping.skipped.back().reason == "not among the 1 costliest");
  CHECK(skipping.diagnostics.errors.empty());
  CHECK_HAS(spell(replayed(graph, step, 1, Outcome::wrong).diagnostics.errors),
            "wrong_kernel_result: MatMul disagrees with the reference: the detail");
}

TEST_CASE("a node's attributes reach its kernel") {
  const Analysis graph(R"(
    image Placeholder shape=[2,3,10,9]
    filter Placeholder shape=[3,2,3,4]
    conv Conv2D image filter strides=(1,1,2,1) dilations=(1,1,1,3) padding='SAME' data_format='NCHW'
    bias Placeholder shape=[4]
    biased BiasAdd conv bias data_format='NCHW')");
  const auto conv = std::get<Kernel>(describe_node(graph.shaped, graph.id("conv")));
  CHECK(conv.image.height == Axis{10, 5, 3, 2, 1, 0, 1});
  CHECK(conv.image.width == Axis{9, 9, 2, 1, 3, 1, 2});
  CHECK(report::kernel_size(conv) == "2x3x10x9 k3x2 s2x1 d1x3 to 4");
  const auto biased = std::get<Kernel>(describe_node(graph.shaped, graph.id("biased")));
  CHECK(report::kernel_size(biased) == "2x4x5x9 with 1x4x1x1");
}

}  // namespace
}  // namespace graphplace::test
