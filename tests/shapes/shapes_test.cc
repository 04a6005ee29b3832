// tests/cli/test_shapes.py checks each family of rules against a real run.
#include "analysis/shapes/shapes.h"

#include "support/graphs.h"

namespace graphplace::test {
namespace {

Diagnostics review(const Analysis& graph) {
  return review_shapes(graph.shaped, std::vector<bool>(graph.typed.graph().size(), true));
}

TEST_CASE("partly known sizes fold through shape arithmetic") {
  const Analysis graph(R"(
    x Placeholder shape=[?,5,7]
    sizes Shape x
    parts Unpack sizes num=3 T=int32
    area Mul parts:1 parts:2 T=int32
    target Pack parts area N=2 T=int32
    flat Reshape x target)");
  CHECK(graph.shape("flat") == "[?, 35]");
  CHECK_HAS(spell(review(graph).warnings), "'x' has an open batch | pass --batch N");
}

TEST_CASE("an empty batch is flattened as TensorFlow's kernel does it") {
  const Analysis graph(R"(
    empty Placeholder shape=[0,8,8]
    full Placeholder shape=[3,4]
    target Const value={0,-1}
    flat Reshape empty target
    width Placeholder shape=[] dtype=int32
    zero Const value={0}!
    open Pack zero width N=2 T=int32
    fed Reshape empty open
    wrong Reshape full target)");
  CHECK(graph.shape("flat") == "[0, 64]");
  CHECK(graph.shape("fed") == "[0, ?]");
  CHECK_HAS(spell(review(graph).errors), "[3, 4] cannot be reshaped to [0, ?]");
}

TEST_CASE("--batch and --input fill the inputs") {
  constexpr std::string_view kLines = R"(
    x Placeholder shape=[?,3]
    ids Placeholder shape=[?,?]
    queue FIFOQueueV2 component_types=<float>
    next QueueDequeueV2 queue component_types=<float> _output_shapes=[[?,9]])";
  const Analysis graph(kLines, {.shapes = {.batch = 8, .inputs = {sized("ids:0=Bx512")}}});
  CHECK(graph.shape("x") == "[8, 3]");
  CHECK(graph.shape("ids") == "[8, 512]");
  CHECK(graph.shape("next") == "[8, 9]");
  CHECK(spell(review(graph).warnings).empty());

  const auto with_input = [&](const std::string& spec) {
    return refusal([&] { Analysis refused(kLines, {.shapes = {.inputs = {sized(spec)}}}); });
  };
  CHECK_HAS(with_input("x=2x4"), "'x' takes [?, 3], not [2, 4]");
  CHECK_HAS(with_input("x=Bx3"), "add --batch N");
  CHECK_HAS(with_input("x=2x"), "'' is not a size");
  CHECK_HAS(with_input("ids=9999999999x9999999999"), "no tensor can be that large");
  CHECK_HAS(with_input("x=-2x3"), "a size cannot be negative");
  CHECK_HAS(with_input("x=99999999999999999999x3"), "overflows 64 bits");
  CHECK_HAS(with_input("x"), "it has no '='");
  CHECK_HAS(with_input("x:1=2x3"), "'x' has 1 output");
  CHECK_HAS(with_input("idz=1"), "did you mean 'ids'?");
  CHECK_HAS(spell(review(Analysis("x Placeholder shape=[4]", {.shapes = {.batch = 8}})).warnings),
            "batch_unused");
}

TEST_CASE("_output_shapes fills only what the rules leave unknown") {
  const Analysis graph(R"(
    x Placeholder shape=[2,3]
    stale Neg x _output_shapes=[[9,9]]
    noted Mystery x _output_shapes=[[4]]
    open Mystery x
    after Neg open)");
  CHECK(graph.shape("stale") == "[2, 3]");
  CHECK(graph.shape("noted") == "[4]");
  CHECK(graph.shape("after") == "?");
  CHECK_HAS(spell(review(graph).warnings), "no shape rule for Mystery (1 node)");
}

TEST_CASE("a mismatch is a finding that quotes both shapes") {
  const auto finding = [](const std::string& line) {
    const Analysis graph(
        "a Placeholder shape=[2,3] \n b Placeholder shape=[4,5] \n image Placeholder "
        "shape=[1,2,2,3] \n"
        "filter Placeholder shape=[4,4,3,1] \n five Const value={5} \n one Const value={1}! \n" +
        line);
    CHECK(graph.shape("c") == "?");
    return spell(review(graph).errors);
  };
  CHECK_HAS(finding("c MatMul a b"),
            "'c' (MatMul): the inner dimensions differ: [2, 3] and [4, 5]");
  CHECK_HAS(finding("c Add a b"), "[2, 3] and [4, 5] do not broadcast");
  CHECK_HAS(finding("c ConcatV2 a b one N=2"), "differ: [2, 3] and [4, 5]");
  CHECK_HAS(finding("c Reshape a five"), "[2, 3] cannot be reshaped to [5]");
  CHECK_HAS(finding("c Conv2D image filter strides=(1,1,1,1) padding='VALID'"), "does not fit");
  CHECK_HAS(finding("c Conv2D image filter strides=(1,0,1,1) padding='SAME'"), "strides");
  CHECK_HAS(finding("c Select a b b"), "the condition differ: [4, 5] and [2, 3]");
  CHECK_HAS(finding("c MaxPoolGrad a a b"), "the batch sizes differ");
  CHECK_HAS(finding("c Conv2DBackpropFilter a five b"), "the batch sizes differ");
  CHECK_HAS(finding("c UnsortedSegmentSum a b five"), "the numbers of rows and ids differ");
  CHECK_HAS(finding("c TensorListReserve five"), "it has 1 input, and needs more");
  CHECK_HAS(finding("c TensorArrayV3 element_shape=[2,3]"), "and needs more");
  CHECK_HAS(finding("c MatMul a"), "it has 1 input, and needs more");
}

TEST_CASE("a branch that is never taken has no findings") {
  const Analysis graph(R"(
    x Placeholder shape=[2,3]
    one Const value={1}!
    yes Equal one one T=int32
    branch Switch x yes
    broken MatMul branch branch
    out Merge broken branch:1 N=2)");
  CHECK(graph.shapes.dead[graph.id("broken")]);
  CHECK(graph.shape("out") == "[2, 3]");
  CHECK(review(graph).errors.empty());
}

TEST_CASE("a mismatch in a branch that may not be taken is a warning") {
  const Analysis graph(R"(
    x Placeholder shape=[2,3]
    choice Placeholder dtype=bool shape=[]
    branch Switch x choice
    inside MatMul branch branch
    out Merge inside branch:1 N=2
    after MatMul x x ^out)");
  CHECK_HAS(spell(review(graph).warnings), "'inside' (MatMul), if its branch is taken");
  CHECK_HAS(spell(review(graph).errors), "'after' (MatMul): the inner");
}

TEST_CASE("a size that overflows is a finding") {
  const Analysis graph("x Placeholder shape=[?,8]", {.shapes = {.batch = INT64_MAX}});
  CHECK_HAS(spell(review(graph).errors), "more bytes than 64 bits can count");
  CHECK_HAS(spell(review(Analysis("w VarHandleOp shape=[4000000000,4000000000]")).errors),
            "64 bits");
}

TEST_CASE("a negative size is a finding") {
  for (const std::string op : {"Placeholder", "VariableV2", "VarHandleOp"})
    CHECK_HAS(spell(review(Analysis("x " + op + " shape=[3,-7]")).errors), "the negative size -7");
}

TEST_CASE("--assume sets what is open, and must agree with the rest") {
  constexpr std::string_view kLines = R"(
    x Placeholder shape=[6,2]
    custom Mystery x
    after Neg custom
    w VarHandleOp shape=[?,4]
    read ReadVariableOp w)";
  const Analysis graph(kLines, {.shapes = {.assumptions = {sized("custom=5x5"), sized("w=9x4")}}});
  CHECK(graph.shape("after") == "[5, 5]");
  CHECK(graph.shape("read") == "[9, 4]");
  const Analysis wrong("x Placeholder shape=[6] \n y Neg x",
                       {.shapes = {.assumptions = {sized("y=7")}}});
  CHECK_HAS(spell(review(wrong).errors), "it is [6], but --assume says [7]");
}

TEST_CASE("a queue without shapes yields what is put into it") {
  const Analysis graph(R"(
    queue FIFOQueueV2 component_types=<float>
    next QueueDequeueV2 queue component_types=<float>
    x Placeholder shape=[7,2]
    put QueueEnqueueV2 queue x Tcomponents=<float>)");
  CHECK(graph.shape("next") == "[7, 2]");
}

TEST_CASE("sizes that are scaled as floats fold") {
  const Analysis graph(R"(
    x Placeholder shape=[7,9]
    sizes Shape x
    real Cast sizes SrcT=int32 DstT=float
    two Const value={2}!
    divisor Cast two SrcT=int32 DstT=float
    half RealDiv real divisor
    up Ceil half
    whole Cast up SrcT=float DstT=int32
    out Fill whole divisor)");
  CHECK(graph.shape("out") == "[4, 5]");
}

}  // namespace
}  // namespace graphplace::test
