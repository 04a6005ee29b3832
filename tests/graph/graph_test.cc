#include <fmt/core.h>

#include "graph/graph_builder.h"
#include "graph/step.h"
#include "support/graphs.h"
#include "tensorflow/catalog/file_info.h"

namespace graphplace::test {
namespace {

std::string order_of(std::string_view lines) {
  const GraphFile file = parse(graph_text(lines));
  std::string names;
  for (const NodeId node : file.model.graph.order()) names += file.model.graph.name(node);
  return names;
}

std::string steps_of(std::string_view lines, const std::string& meta = "") {
  const Analysis analysis(lines, {.meta = meta});
  std::string names;
  for (const Step& step : find_steps(analysis.file.model, {})) names += step.name + ";";
  return names;
}

TEST_CASE("nodes come in dependency order, ties by file order") {
  CHECK(order_of("c Neg b \n a Placeholder \n b Placeholder \n d Placeholder") == "abcd");
  CHECK(order_of("n NextIteration m \n m Merge e n N=2 \n e Placeholder") == "emn");
}

TEST_CASE("a broken graph is refused, with the nodes at fault") {
  const auto reading = [](std::string_view lines) { return refusal([&] { order_of(lines); }); };
  CHECK_HAS(reading("z Neg c \n a Neg c \n b Neg a \n c Neg b"), "cycle: c -> a -> b -> c");
  CHECK_HAS(reading("a NoOp ^a"), "cycle: a -> a");
  CHECK_HAS(reading("a NoOp \n a Neg"), "duplicate node name 'a': nodes number 1 (NoOp) and 2");
  CHECK_HAS(reading("weights NoOp \n b Neg wieghts:0"),
            "no node 'wieghts' | did you mean 'weights'?");
}

TEST_CASE("a derived chain of 200,000 nodes needs no recursion") {
  constexpr NodeId kLength = 200'000;
  GraphBuilder builder("chain", framework());
  for (NodeId i = 0; i < kLength; ++i) {
    const std::vector<Port> next(i + 1 < kLength ? 1 : 0, {i + 1, kControl});
    builder.add({.op = "NoOp", .inputs = next}, {.kind = Origin::Kind::function, .index = 3});
  }
  const Graph graph = std::move(builder).build();
  CHECK(graph.order().front() == kLength - 1);
  CHECK(graph.upstream({0}).back());
  CHECK(graph.origin(7).index == 3);
}

TEST_CASE("device strings parse as in Python, or as in the runtime") {
  const auto spelled = [](std::string_view text, DeviceSpec::Syntax syntax) {
    const auto spec = DeviceSpec::parse(text, syntax);
    return spec ? spec->to_string() : "refused";
  };
  constexpr auto kPython = DeviceSpec::Syntax::python, kRuntime = DeviceSpec::Syntax::runtime;
  CHECK(spelled("/job:ps/task:1/cpu:0", kRuntime) == "/job:ps/task:1/device:CPU:0");
  CHECK(spelled("/device:GPU", kRuntime) == "/device:GPU:*");
  CHECK(spelled("gpu:1", kPython) == "/device:GPU:1");
  CHECK(spelled("gpu:1", kRuntime) == "refused");
  CHECK(spelled("/device:gpu:1", kPython) == "/device:GPU:1");
  CHECK(spelled("/device:gpu:1", kRuntime) == "/device:gpu:1");
  for (const char* bad : {"/gpu", "/gpu:-1", "/task:x", "/job:", "/tpu:0", "/gpu:99999999999"}) {
    CHECK(spelled(bad, kPython) == "refused");
  }
  CHECK(DeviceSpec::suggest("/jbo:ps/gpu1") == "did you mean '/job:ps/device:GPU:1'?");
  CHECK(DeviceSpec::suggest("cuda:0") == "did you mean '/device:GPU:0'?");
}

TEST_CASE("unknown sizes stay unknown") {
  CHECK_FALSE(Shape{2, kUnknownDim}.elements());
  CHECK_FALSE(Shape{INT64_MAX, 2}.elements());
  CHECK_FALSE(Shape{2}.bytes(DType::string));
  CHECK(Shape{0, kUnknownDim}.elements() == 0);
  CHECK(unify({2, kUnknownDim}, {kUnknownDim, 3}) == Shape{2, 3});
  CHECK(relax({2, 3}, {2, 4}) == Shape{2, kUnknownDim});
}

constexpr std::string_view kTrainer = R"(
  x Placeholder
  w VariableV2 shape=[]
  w/Assign Assign w x
  init NoOp ^w/Assign
  update ApplyGradientDescent w x x
  step NoOp ^update
  wrapper NoOp ^step
  predict Mul w x)";

TEST_CASE("entry points are found") {
  SUBCASE("from the sinks that update variables") {
    CHECK(steps_of(kTrainer) == "wrapper;predict;init;");
  }
  SUBCASE("from train_op, without the ops that another of them runs") {
    CHECK(steps_of(kTrainer,
                   "collection_def { key: 'train_op' value { node_list { value: ['update', 'step'] "
                   "} } } saver_def { restore_op_name: 'w/Assign' }") ==
          "step;predict;init;restore;");
  }
  SUBCASE("an optimizer written with plain assignments trains") {
    CHECK(
        steps_of("x Placeholder \n w VariableV2 \n g ReluGrad x w \n d Sub w g \n a Assign w d") ==
        "a;");
  }
  SUBCASE("a moving average does not") {
    CHECK(steps_of("x Placeholder \n mean VariableV2 \n a AssignSub mean x \n y Neg x") ==
          "all sinks;");
  }
  SUBCASE("from signatures, the default first") {
    CHECK(steps_of("x Placeholder",
                   "signature_def { key: 'a' value {} } signature_def { key: 'serving_default' "
                   "value {} }") == "serving_default;a;");
  }
  SUBCASE("else all sinks") {
    CHECK(steps_of("x Placeholder \n a Neg x \n b Neg x") == "all sinks;");
  }
}

}  // namespace
}  // namespace graphplace::test
