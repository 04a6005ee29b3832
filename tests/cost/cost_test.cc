#include "analysis/cost/node_cost.h"

#include "support/graphs.h"

namespace graphplace::test {
namespace {

TEST_CASE("the work of a node") {
  const Analysis graph(R"(
    a Placeholder shape=[3,2]
    b Placeholder shape=[3,5]
    product MatMul a b transpose_a=true
    image Placeholder shape=[2,8,8,3]
    filter Placeholder shape=[3,3,3,4]
    conv Conv2D image filter strides=(1,2,2,1) padding='SAME'
    sizes Shape filter
    gradient Conv2DBackpropFilter image sizes conv strides=(1,2,2,1) padding='SAME'
    table VariableV2 shape=[1000,5]
    ids Const value={1,2}
    rows Gather table ids Tparams=float Tindices=int32
    view Identity rows
    open Placeholder shape=[?]
    vague Neg open)");
  const CostModel model(graph.shaped, graph.step("view"));
  const auto cost = [&](const char* name) { return model.cost(graph.id(name)).value(); };
  CHECK(cost("product").flops == 2 * 2 * 3 * 5);
  CHECK(cost("product").bytes == 4 * (6 + 15 + 10));
  CHECK(cost("conv").flops == 2 * (2 * 4 * 4 * 4) * (3 * 3 * 3));
  CHECK(cost("gradient").flops == cost("conv").flops);
  CHECK(cost("rows").bytes == 8 + 2 * 40);
  CHECK_FALSE(model.cost(graph.id("vague")));
  for (const char* name : {"sizes", "table", "view"}) CHECK(model.is_free(graph.id(name)));
  CHECK_FALSE(model.is_free(graph.id("rows")));
}

// Each counts as two operations, with its addition.
int64_t multiplications(const Analysis& graph, const std::string& name) {
  const Step step = graph.step(name);
  const Cost cost = CostModel(graph.shaped, step).cost(graph.id(name)).value();
  REQUIRE(cost.flops.value() % 2 == 0);
  return cost.flops.value() / 2;
}

TEST_CASE("a fused product or convolution multiplies as often as the plain one") {
  const Analysis graph(R"(
    a Placeholder shape=[3,2]
    b Placeholder shape=[3,4]
    bias Placeholder shape=[4]
    product _FusedMatMul a b bias transpose_a=true num_args=1 fused_ops=('BiasAdd')
    x Placeholder shape=[2,8,8,2]
    k Placeholder shape=[3,3,2,4]
    conv _FusedConv2D x k bias TArgs=<float> num_args=1 strides=(1,2,2,1) padding='SAME'
    d Placeholder shape=[3,3,2,2]
    depthwise FusedDepthwiseConv2dNative x d bias T=float strides=(1,1,1,1) padding='VALID'
    out Identity depthwise)");
  CHECK(multiplications(graph, "product") == (2 * 4) * 3);
  CHECK(multiplications(graph, "conv") == (2 * 4 * 4 * 4) * (3 * 3 * 2));
  CHECK(multiplications(graph, "depthwise") == (2 * 6 * 6 * 4) * (3 * 3));
}

// A batch of 2, with 3 features and 5 units. A layer takes 7 steps.
TEST_CASE("a recurrent layer multiplies each row by each weight, and its gradient twice") {
  // Only cuDNN knows the size of its reserve space.
  const Setup setup = {.shapes = {.assumptions = {sized("cudnn:3=100")}}};
  const Analysis graph(R"(
    x Placeholder shape=[2,3]
    h Placeholder shape=[2,5]
    w Placeholder shape=[8,20]
    p Placeholder shape=[5]
    b Placeholder shape=[20]
    lstm LSTMBlockCell x h h w p p p b
    gates Placeholder shape=[8,10]
    candidate Placeholder shape=[8,5]
    gate_bias Placeholder shape=[10]
    gru GRUBlockCell x h gates candidate gate_bias p
    gru_gradient GRUBlockCellGrad x h gates candidate gate_bias p h h h h
    n Placeholder dtype=int64 shape=[]
    xs Placeholder shape=[7,2,3]
    y Placeholder shape=[7,2,5]
    block BlockLSTM n xs h h w p p p b
    block_gradient BlockLSTMGrad n xs h h w p p p b y y y y y y y y y use_peephole=false
    s Placeholder shape=[1,2,5]
    params Placeholder shape=[200]
    cudnn CudnnRNN xs s s params
    cudnn_gradient CudnnRNNBackprop xs s s params y s s y s s cudnn:3)",
                       setup);
  CHECK(multiplications(graph, "lstm") == 2 * (3 + 5) * (4 * 5));
  CHECK(multiplications(graph, "gru") == 2 * (3 + 5) * (3 * 5));
  // A cell's gradient leaves that of the weights to other nodes.
  CHECK(multiplications(graph, "gru_gradient") == 2 * (3 + 5) * (3 * 5));
  CHECK(multiplications(graph, "block") == (7 * 2) * (3 + 5) * (4 * 5));
  CHECK(multiplications(graph, "block_gradient") == 2 * (7 * 2) * (3 + 5) * (4 * 5));
  // The biases are among cuDNN's parameters, and count as weights.
  CHECK(multiplications(graph, "cudnn") == (7 * 2) * 200);
  CHECK(multiplications(graph, "cudnn_gradient") == 2 * (7 * 2) * 200);
}

}  // namespace
}  // namespace graphplace::test
