// Budgets, verdicts, and several runs at once.
#include "analysis/memory/max_batch.h"
#include "support/counted.h"

namespace graphplace::test {
namespace {

Counted under(const std::string& budget, std::string_view lines, const ShapeOptions& shapes = {},
              std::vector<TensorBytes> sizes = {}) {
  return Counted(lines, {.cluster = kCpuOnly, .shapes = shapes},
                 {.capacity = {budgets({budget})}, .sizes = std::move(sizes)});
}

TEST_CASE("the verdict never rests on a guess") {
  const auto verdict = [](const std::string& shape, const std::string& job) {
    const Counted audit("x Placeholder shape=" + shape + " \n out Neg x",
                        {.cluster = R"({"jobs": {"localhost": )" + job + "}}"});
    CHECK(audit.result.diagnostics.errors.empty() ==
          (audit.result.verdict.value_or(Verdict::fits) == Verdict::fits));
    return audit.result.verdict;
  };
  CHECK(verdict("[100]", R"({"memory": 800})") == Verdict::fits);
  CHECK(verdict("[100]", R"({"memory": 799})") == Verdict::does_not_fit);
  CHECK(verdict("[?]", R"({"memory": 800})") == Verdict::unknown);
  CHECK(verdict("[2000000000,1000000000]", R"({"memory": "8PiB"})") == Verdict::does_not_fit);
  CHECK_FALSE(verdict("[100]", "{}"));
  CHECK(under("1GiB", "x Placeholder shape=[2,3] \n out MatMul x x _output_shapes=[[2,3]]")
            .result.verdict == Verdict::unknown);
}

TEST_CASE("a GPU of unknown size keeps the verdict open, unless flags give the budget") {
  constexpr std::string_view kLines = "x Placeholder shape=[4] \n y Neg x \n out Neg y @/cpu:0";
  const Setup setup{.cluster = R"({"jobs": {"localhost": {"gpus": 1, "memory": "1GiB"}}})"};
  const Counted audit(kLines, setup);
  CHECK(audit.result.verdict == Verdict::unknown);
  CHECK_HAS(spell(audit.result.diagnostics.errors), "no capacity is known for GPU:0");
  CHECK(Counted(kLines, setup, {.capacity = {budgets({"CPU=1GiB"})}}).result.verdict ==
        Verdict::fits);
}

TEST_CASE("it fits when the bound fits") {
  constexpr std::string_view kLines =
      "mask Placeholder dtype=bool shape=[100] \n out Where mask T=bool";
  CHECK(under("900", kLines).result.verdict == Verdict::fits);
  CHECK(under("899", kLines).result.verdict == Verdict::unknown);
  CHECK(under("899", kLines).flags() == std::vector<std::string>{"--assume out=Nx1"});
  CHECK(under("899", kLines, {.assumptions = {sized("out=10x1")}}).result.verdict == Verdict::fits);
  CHECK(under("99", kLines).result.verdict == Verdict::does_not_fit);
}

TEST_CASE("the first answer names every flag that is needed") {
  constexpr std::string_view kLines = R"(
    words Placeholder dtype=string shape=[?]
    table MutableHashTableV2 key_dtype=string value_dtype=float
    default Placeholder shape=[]
    found LookupTableFindV2 table words default Tin=string Tout=float
    custom Mystery found
    out Neg custom)";
  CHECK(under("1GiB", kLines).flags() ==
        std::vector<std::string>{"--batch N", "--size words=BxBYTES", "--size table=BYTES",
                                 "--assume custom=SHAPE"});
  CHECK(under("1GiB", kLines, {.batch = 4, .assumptions = {sized("custom=4")}},
              {{"words", 10, true}, {"table", 1 << 20}})
            .result.verdict == Verdict::fits);
}

TEST_CASE("the verdict goes by what the runtime leaves") {
  const auto verdict = [](const CapacityOptions& capacity) {
    return Counted("x Placeholder shape=[1024,1024,128] \n out Neg x", {}, {capacity})
        .result.verdict;
  };
  CHECK(verdict({budgets({"GPU=1100MiB"})}) == Verdict::does_not_fit);
  CHECK(verdict({budgets({"GPU=1100MiB"}), 0}) == Verdict::fits);
  CHECK(verdict({budgets({"GPU=1400MiB"})}) == Verdict::fits);
}

TEST_CASE("nothing fits where nothing was judged") {
  const Counted audit("x Placeholder shape=[4] \n out Neg x", {},
                      {.capacity = {budgets({"CPU=1GiB"})}});
  CHECK(audit.result.verdict == Verdict::unknown);
}

constexpr std::string_view kWorkerAndServer = R"(
  w VariableV2 shape=[10,10] @/job:ps/task:0
  own VariableV2 shape=[5] @/job:worker/task:0
  x Placeholder shape=[10,10] @/job:worker/task:0
  change MatMul x w @/job:worker/task:0
  out AssignAdd w change @/job:ps/task:0)";
const Setup kThreeWorkers{.cluster = R"({"jobs": {"ps": {}, "worker": {"tasks": 3}}})"};

TEST_CASE("--replicate counts the step for each task, and shared variables once") {
  const Counted alone(kWorkerAndServer, kThreeWorkers);
  CHECK_HAS(spell(alone.result.diagnostics.warnings), "pass --replicate worker");
  const Counted all(kWorkerAndServer, kThreeWorkers, {.replicate = "worker"});
  REQUIRE(all.result.steps[0].devices.size() == 4);
  CHECK(all.device(0).weights.least == 400);
  CHECK(all.peak(0) == 3 * alone.peak(0));
  CHECK(all.device(3).total().least == alone.device(1).total().least);
  CHECK(all.result.steps[0].transfers.size() == 6);
  CHECK_HAS(refusal([] { Counted(kWorkerAndServer, kThreeWorkers, {.replicate = "wroker"}); }),
            "did you mean 'worker'?");
}

TEST_CASE("--concurrency multiplies inputs and activations, and not weights") {
  const Counted audit("w VariableV2 shape=[10,10] \n x Placeholder shape=[1,10] \n out MatMul x w",
                      {.cluster = kCpuOnly}, {.concurrency = 8});
  CHECK(audit.device().total().least == 400 + 8 * (40 + 40));
}

TEST_CASE("imbalance names the variable behind it") {
  const Counted audit(
      "big VariableV2 shape=[9000] @/job:ps/task:1 \n small VariableV2 shape=[1000] "
      "@/job:ps/task:0 \n out NoOp ^big ^small",
      {.cluster = R"({"jobs": {"ps": {"tasks": 2}}})"});
  CHECK(audit.result.balances.at(0).imbalance == doctest::Approx(1.8));
  CHECK_HAS(spell(audit.result.diagnostics.warnings), "partition 'big'");
}

MaxBatch largest(const std::string& budget, const std::string& lines) {
  return find_max_batch(under(budget, lines).question, {});
}

TEST_CASE("--max-batch finds the last batch that fits") {
  const std::string lines =
      "w VariableV2 shape=[10,10] \n x Placeholder shape=[?,10] \n out MatMul x w";
  const MaxBatch found = largest("8479", lines);
  CHECK(found.batch == 100);
  CHECK(found.limit.fixed_bytes == 400);
  CHECK(found.limit.bytes_per_example == 80);
  CHECK(largest("8480", lines).batch == 101);
  CHECK(largest("479", lines).batch == 0);
  CHECK(largest("4000400", "x Placeholder shape=[?,1] \n out MatMul x x transpose_b=true").batch ==
        999);
  CHECK_FALSE(largest("1GiB", "x Placeholder shape=[?,?] \n out Neg x").batch);
}

TEST_CASE("--max-batch keeps to the batches that the graph takes") {
  const MaxBatch found = largest("100",
                                 "x Placeholder shape=[?] \n zero Const value={0}! \n parts Split "
                                 "zero x num_split=3 \n out NoOp ^parts");
  CHECK(found.multiple == 3);
  CHECK(found.batch == 12);
  CHECK_HAS(refusal([] { largest("1GiB", "x Placeholder shape=[8] \n out Neg x"); }), "is fixed");
  CHECK_HAS(refusal([] {
              largest("1GiB",
                      "x Placeholder shape=[?] \n y Placeholder shape=[64] \n out AddN x y N=2");
            }),
            "is fixed: at a batch of");
}

}  // namespace
}  // namespace graphplace::test
