#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "graphplace/audit.h"
#include "support/graphs.h"

namespace graphplace::test {

namespace {

const Input kTwoLayers("graph", graph_text(R"(
  x Placeholder shape=[?,1000]
  w VariableV2 shape=[1000,1000] @/gpu:1
  hidden MatMul x w
  out MatMul hidden w @/gpu:7)"));

TEST_CASE("no result of an audit depends on what was asked before it") {
  const std::vector<std::function<std::string(Audit&)>> questions = {
      [](Audit& audit) { return audit.placement().back().device; },
      [](Audit& audit) {
        return fmt::format("{} at {}", audit.memory().steps[0].devices.at(0).peak_bytes,
                           audit.memory().batch.value());
      },
      [](Audit& audit) { return fmt::to_string(audit.estimate().seconds.value()); },
      [](Audit& audit) { return fmt::to_string(audit.findings().size()); },
      [](Audit& audit) { return audit.optimize().json; }};
  const Options options{
      .gpus = 2, .soft = true, .budgets = {{"GPU", 16 << 20}}, .reserve = 0, .max_batch = true};
  std::vector<std::string> alone;
  for (const auto& ask : questions) {
    Audit audit = Audit::open(kTwoLayers, options);
    alone.push_back(ask(audit));
  }
  // A copy of the weights, and three rows of 4,000 bytes for each example.
  const int64_t batch = Audit::open(kTwoLayers, options).memory().batch.value();
  CHECK(batch > 1);
  CHECK(alone[1] == fmt::format("{} at {}", 4'000'000 + 12'000 * batch, batch));
  for (size_t first = 0; first < questions.size(); ++first) {
    Audit audit = Audit::open(kTwoLayers, options);
    for (size_t i = first; i < first + questions.size(); ++i)
      CHECK(questions[i % questions.size()](audit) == alone[i % questions.size()]);
  }
}

TEST_CASE("a plan is timed at the batch that it was found for") {
  Options options{
      .gpus = 2, .soft = true, .budgets = {{"GPU", 16 << 20}}, .reserve = 0, .max_batch = true};
  const FoundPlan searched = Audit::open(kTwoLayers, options).optimize();
  options.batch = Audit::open(kTwoLayers, options).memory().batch;
  options.max_batch = false;
  CHECK(Audit::open(kTwoLayers, options).optimize().seconds.value() == searched.seconds.value());
}

TEST_CASE("a graph that cannot be placed has findings, and no figures") {
  Audit audit = Audit::open(kTwoLayers, {.gpus = 2, .batch = 8});
  CHECK(audit.placement().back().device.empty());
  CHECK(audit.findings().at(0).severity == Severity::error);
  CHECK_HAS(refusal([&] { audit.memory(); }), "GPU:7");
  CHECK_HAS(refusal([&] { audit.estimate(); }), "GPU:7");
}

TEST_CASE("an audit leaves open what the graph does") {
  Audit audit = Audit::open(kTwoLayers, {.gpus = 2, .soft = true, .gpu = "t4"});
  CHECK(audit.memory().verdict == Verdict::unknown);
  CHECK_FALSE(audit.memory().steps[0].devices.at(0).upper_bound_bytes);
  CHECK_FALSE(audit.estimate().seconds);
}

TEST_CASE("an audit replays the main step's kernels") {
  const auto kernels =
      Audit::open(kTwoLayers, {.batch = 2, .backend = Backend::cpu, .time_limit_seconds = 20})
          .replay();
  REQUIRE(kernels.size() == 1);
  CHECK(kernels[0].nodes == std::vector<std::string>{"hidden", "out"});
  CHECK(kernels[0].seconds > 0);
}

TEST_CASE("a replay lists nodes in dependency order, ties by file order") {
  const Input graph(
      "graph",
      graph_text(
          "x Placeholder shape=[4] \n a Exp x \n b Exp a \n y Placeholder shape=[4] \n c Exp y"));
  CHECK(Audit::open(graph, {.backend = Backend::cpu}).replay().at(0).nodes ==
        std::vector<std::string>{"a", "b", "c"});
}

TEST_CASE("options that no flag could give are refused") {
  const auto opening = [](const Options& options) {
    return refusal([&] { Audit::open(kTwoLayers, options); });
  };
  CHECK_HAS(opening({.batch = 0}), "batch");
  CHECK_HAS(opening({.gpus = -1}), "gpus");
  CHECK_HAS(opening({.concurrency = 0}), "concurrency");
  CHECK_HAS(opening({.sizes = {{"x", -1}}}), "sizes");
  CHECK_HAS(opening({.reserve = -1}), "reserve");
}

}  // namespace

}  // namespace graphplace::test
