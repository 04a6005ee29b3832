#include "cost/node_cost.h"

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

}  // namespace
}  // namespace graphplace::test
