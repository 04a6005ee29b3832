#include <doctest/doctest.h>

#include <regex>
#include <set>

#include "audit/reports.h"
#include "support/graphs.h"
#include "tensorflow/ops/ops.h"

namespace graphplace::test {

namespace {

TEST_CASE("no op has two records") {
  std::set<std::string_view> seen;
  for (const std::string_view name : listed_ops()) CHECK_MESSAGE(seen.insert(name).second, name);
  CHECK(seen.size() > 700);
}

TEST_CASE("an op that can be replayed has a shape, unless it only updates variables") {
  for (const std::string_view name : listed_ops()) {
    const Op& op = find_op(name);
    if (op.kernel != nullptr && op.role != Role::update) CHECK_MESSAGE(bool(op.shape), name);
  }
}

// Otherwise it would take only the time of reading and writing its operands.
TEST_CASE("each matmul, convolution and recurrent layer  has its arithmetic") {
  const std::regex multiplies(
      "MatMul|Conv([23]D|2d|$)|Einsum|(LSTM|GRU)Block|BlockLSTM|CudnnRNN(Backprop)?(V.)?$");
  // These copy weights, or do a few operations for each element that they read.
  const std::regex only_streams("CudnnRNN(Params|Canonical)|LSTMBlockCellGrad|TridiagonalMatMul");
  int count = 0;
  for (const std::string_view name : listed_ops()) {
    const Op& op = find_op(name);
    if (std::regex_search(std::string(name), only_streams)) continue;
    if (op.library == Library::none && !std::regex_search(std::string(name), multiplies)) continue;
    CHECK_MESSAGE(bool(op.arithmetic), name);
    ++count;
  }
  CHECK(count > 30);
}

TEST_CASE("a sparse matmul multiplies each value by a row") {
  const Analysis graph(R"(
    indices Placeholder dtype=int64 shape=[500,2]
    values Placeholder shape=[500]
    size Placeholder dtype=int64 shape=[2]
    dense Placeholder shape=[100,64]
    out SparseTensorDenseMatMul indices values size dense)");
  const NodeId out = graph.id("out");
  CHECK(graph.model.graph.record(out).arithmetic(graph.shaped, out).value().multiply_adds ==
        500 * 64);
}

TEST_CASE("an op without a record has unknown memory and time") {
  const Catalog catalog = Catalog::shipped("");
  int count = 0;
  for (const std::string_view name : catalog.op_names()) {
    if (find_op(name).shape || find_op(name).role != Role::compute) continue;
    const OpDef op = catalog.find(name).value();
    const auto is_one_float = [](const std::vector<ArgDef>& args) {
      return args.size() == 1 && args[0].type_attr == "T" && args[0].count_attr.empty();
    };
    if (!is_one_float(op.inputs) || !is_one_float(op.outputs)) continue;
    Audit audit = Audit::open(
        {"graph", graph_text("x Placeholder shape=[4,4] \n out " + std::string(name) + " x")},
        {.gpus = 1, .soft = true, .budgets = {{"", 1LL << 40}}});
    if (!audit.stages().is_placed()) continue;
    CHECK_MESSAGE(audit.memory().verdict == Verdict::unknown, name);
    CHECK_MESSAGE(!audit.estimate().seconds, name);
    ++count;
  }
  CHECK(count > 3);
}

}  // namespace

}  // namespace graphplace::test
