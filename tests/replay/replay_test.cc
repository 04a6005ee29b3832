// Which kernels are replayed, where and for how long, on processors that only pretend.

#include "replay/replay.h"

#include <fmt/core.h>

#include "base/json/writer.h"
#include "support/graphs.h"
#include "support/loops.h"

namespace graphplace::test {
namespace {

using namespace replay;

constexpr std::string_view kStageGraph = R"(
  x Placeholder shape=[64,64]
  a MatMul x x
  b MatMul a x @/cpu:0
  c MatMul b x transpose_b=true
  d Relu c
  e Lgamma d
  whole Cast e SrcT=float DstT=double
  out Tanh whole T=double)";

// Each measurement takes a second by the clock, and gives the next of `seconds`, or the last.
struct Stage {
  explicit Stage(std::string_view lines = kStageGraph) : graph(lines), step(graph.step("out")) {}

  Replay run(const std::vector<std::string>& backends = {"cpu"}) {
    std::vector<Processor> processors;
    for (const std::string& backend : backends) {
      const auto measure = [this](const Task&, const Sampling& sampling) {
        samplings.push_back(sampling);
        const size_t call = samplings.size() - 1;
        return Measurement{call == odd_call ? odd_outcome : KernelStatus::verified,
                           "the detail",
                           {seconds[std::min(call, seconds.size() - 1)], spread}};
      };
      const auto probe = [this](abi::Probe kind, const Sampling&) {
        const double factor = samplings.size() < busy_calls ? 0.1 : speed;
        return factor * (kind == abi::Probe::arithmetic ? 1e9 : 1e8);
      };
      processors.push_back({backend, "this machine", measure, probe});
    }
    options.clock = [this] { return static_cast<double>(samplings.size()); };
    options.progress = [](size_t, size_t, std::string_view) {};
    return replay_step(
        graph.shaped, StepGraph(graph.shaped.graph(), step),
        [&](NodeId node) {
          const DeviceId device = graph.placement.device(node);
          return Site{device, graph.cluster.short_name(device).starts_with("GPU")};
        },
        processors, options);
  }

  Analysis graph;
  Step step;
  ReplayOptions options;
  size_t odd_call = 0, busy_calls = 0;
  KernelStatus odd_outcome = KernelStatus::verified;
  std::vector<double> seconds = {0.001};
  double spread = 0, speed = 1;
  std::vector<Sampling> samplings;
};

TEST_CASE("equal nodes make one kernel, ranked by the cost of all its calls") {
  Stage stage;
  const Replay replay = stage.run();
  REQUIRE(replay.kernels.size() == 4);
  CHECK(replay.kernels[0].nodes == std::vector{stage.graph.id("a"), stage.graph.id("b")});
  CHECK(replay.kernels[1].task.kernel.matmul.transpose_b);
  CHECK(replay.kernels[3].op == "Relu");
  REQUIRE(replay.skipped.size() == 2);
  CHECK(replay.skipped[0].reason == "replay has no kernel for this op");
  CHECK(replay.skipped[1].reason == "replay has no kernel for it in float64");
  const double product = 2.0 * 64 * 64 * 64 / 10, map = 2.0 * 64 * 64 * 4;
  CHECK(*replay.known_share ==
        doctest::Approx((3 * product + 2.5 * map) / (3 * product + 5.5 * map)));
}

TEST_CASE("a skipped kernel makes room for the next, and a wrong one is a finding") {
  Stage skipping, failing;
  skipping.options.top = 1;
  skipping.odd_outcome = KernelStatus::skipped;
  const Replay replay = skipping.run();
  REQUIRE(replay.kernels.size() == 1);
  CHECK(replay.kernels[0].nodes == std::vector{skipping.graph.id("c")});
  CHECK(replay.skipped.back().reason == "not among the 1 costliest");
  CHECK(replay.diagnostics.errors.empty());
  failing.odd_outcome = KernelStatus::wrong;
  CHECK_HAS(spell(failing.run().diagnostics.errors),
            "wrong_kernel_result: MatMul disagrees with the reference: the detail");
}

TEST_CASE("a kernel runs on the kind of device that it was placed on, if there is one") {
  Stage stage;
  const Replay both = stage.run({"cuda", "cpu"});
  for (const Workload& workload : both.kernels) {
    const bool is_b = workload.nodes == std::vector{stage.graph.id("b")};
    CHECK(both.processor(workload).backend == (is_b ? "cpu" : "cuda"));
  }
  CHECK(both.kernels.size() == 5);
  CHECK(both.processors[0].roofline.upload_bytes == 1e8);
  CHECK_FALSE(both.processors[1].roofline.upload_bytes);
  CHECK(stage.run({"cuda"}).kernels.size() == 4);
}

TEST_CASE("times add up by op and by device, and are held against the roofline") {
  Stage stage;
  stage.seconds = {0.002, 0.001};
  const Replay replay = stage.run();
  const Totals totals(replay);
  CHECK(totals.seconds == doctest::Approx(0.007));
  CHECK(totals.by_op[0].op == "MatMul");
  CHECK(totals.by_op[0].calls == 3);
  CHECK(totals.by_op[0].seconds == doctest::Approx(0.005));
  REQUIRE(totals.by_device.size() == 2);
  CHECK(stage.graph.cluster.short_name(totals.by_device[1].device) == "CPU:0");
  CHECK(totals.by_device[1].seconds == doctest::Approx(0.002));
  CHECK(totals.share_of_step(totals.seconds) == doctest::Approx(*replay.known_share));
  // The product is bound by its operations, and Relu by its bytes.
  CHECK(*rates_of(replay, replay.kernels[0]).roofline_share == doctest::Approx(0.262144));
  CHECK(*rates_of(replay, replay.kernels[3]).roofline_share == doctest::Approx(0.32768));
  CHECK_FALSE(rates_of(replay, replay.kernels[3]).flops_per_second);
}

TEST_CASE("a roof that a kernel beats is measured again, or the machine is said to be busy") {
  Stage recovered, busy;
  recovered.busy_calls = 1;
  const Replay replay = recovered.run();
  CHECK(*rates_of(replay, replay.kernels[0]).roofline_share == doctest::Approx(0.524288));
  CHECK(spell(replay.diagnostics.warnings).find("roofline") == std::string::npos);
  busy.busy_calls = SIZE_MAX;
  CHECK_HAS(spell(busy.run().diagnostics.warnings),
            "busy_machine: the machine was busy whenever its roofline was measured");
}

TEST_CASE("a time limit shortens the sampling, and then leaves kernels out") {
  Stage stage;
  stage.options.time_limit = 2;
  const Replay replay = stage.run();
  CHECK(replay.kernels.size() == 2);
  CHECK(stage.samplings[0].max_seconds == 0.25);
  CHECK(replay.skipped.back().reason == "the time limit leaves no room for it");
}

TEST_CASE("a loop's iterations are calls, and where they are not known that is said") {
  const auto body_of = [](const std::string& test) {
    Stage stage("start Placeholder shape=[]\n out Identity result\n" +
                loop_lines("7", "new_x Tanh x", test));
    for (const Workload& workload : stage.run().kernels) {
      if (workload.op == "Tanh") return std::pair(workload.calls, workload.has_known_calls);
    }
    return std::pair(int64_t{0}, false);
  };
  CHECK(body_of("more Less count limit T=int32") == std::pair(int64_t{7}, true));
  CHECK(body_of(kDataTest) == std::pair(int64_t{1}, false));
}

TEST_CASE("a size that depends on data is replayed at its bound, and marked") {
  Stage stage("x Placeholder shape=[50]\n few Unique x\n out Tanh few");
  const Replay replay = stage.run();
  REQUIRE(replay.kernels.size() == 1);
  CHECK(replay.kernels[0].is_at_bound);
  CHECK(replay.kernels[0].cost.bytes == 400);
}

std::string old_report(std::string_view more, std::string_view size = "m64 k64 n64") {
  return fmt::format(
      R"({{"version": 1, "backend": "cpu", "hardware": "this machine", {} "kernels": [
    {{"op": "MatMul", "size": "{}", "median_seconds": 0.001, "spread": 0.05, "nodes": ["a", "b"]}},
    {{"op": "Relu", "size": "4096", "median_seconds": 0.001, "spread": 0, "nodes": ["other"]}},
    {{"op": "Cast", "size": "?", "median_seconds": null, "spread": null, "nodes": ["whole"]}}]}})",
      more, size);
}

constexpr std::string_view kCold = R"("cold_caches": true, "backends": [{"backend": "cpu",
  "hardware": "this machine", "copy_bytes_per_second": 1e8, "read_bytes_per_second": 1e8,
  "flops_per_second": {"float32": 1e9}}],)";

Diagnostics compared(const std::string& report, const std::vector<double>& seconds,
                     double speed = 1) {
  const Baseline baseline(report, "old.json");
  Stage stage;
  stage.options = {.baseline = &baseline, .tolerance = 0.1};
  stage.seconds = seconds;
  stage.speed = speed;
  return stage.run().diagnostics;
}

TEST_CASE("only a slowdown that is beyond the noise, and stays, fails a baseline") {
  // The product's spread allows it 5% more than Relu, which is found by its size.
  CHECK(spell(compared(old_report(kCold), {0.00109}).errors).empty());
  const Diagnostics slower = compared(old_report(kCold), {0.00114});
  REQUIRE(slower.errors.size() == 1);
  CHECK_HAS(spell(slower.errors),
            "slower_than_baseline: Relu 4096 takes 1.14 ms, and took 1.00 ms");
  CHECK(compared(old_report(kCold), {0.002}).errors.size() == 2);
  CHECK(spell(compared(old_report(kCold), {9, 9, 9, 9, 9, 9, 0.001}).errors).empty());
  CHECK_HAS(spell(compared(old_report(kCold, "m32 k64 n64"), {0.002}).errors),
            "took 1.00 ms as m32 k64 n64");
}

TEST_CASE("a retry that gives a wrong result is no slowdown") {
  const Baseline baseline(old_report(kCold), "old.json");
  Stage stage;
  stage.options.baseline = &baseline;
  stage.seconds = {0.002};
  stage.odd_call = 4;
  stage.odd_outcome = KernelStatus::wrong;
  const std::vector<Diagnostic> errors = stage.run().diagnostics.errors;
  // The baseline has two kernels, and the other is only slow.
  REQUIRE(errors.size() == 2);
  CHECK(errors[0].code == "wrong_kernel_result");
  CHECK(errors[0].nodes != errors[1].nodes);
}

TEST_CASE("a time limit does not let a baseline pass unseen") {
  const Baseline baseline(old_report(kCold), "old.json");
  Stage none, some;
  none.options = {.time_limit = 1e-9, .baseline = &baseline};
  CHECK_HAS(spell(none.run().diagnostics.errors),
            "not_compared: the time limit left no room for 2");
  some.options = {.time_limit = 1, .baseline = &baseline};
  CHECK_HAS(spell(some.run().diagnostics.warnings), "no room for 1 kernel of old.json");
}

TEST_CASE("a slow spell of the whole machine is noise, and is pointed out") {
  const Diagnostics spell_of_half = compared(old_report(kCold), {0.002}, 0.5);
  CHECK(spell(spell_of_half.errors).empty());
  CHECK_HAS(spell(spell_of_half.warnings), "busy_machine: the machine itself is 2.0 times as slow");
  CHECK(compared(old_report(kCold), {0.003}, 0.5).errors.size() == 2);
}

TEST_CASE("a copy bandwidth that was measured on zeros excuses nothing") {
  const std::string old = old_report(R"("cold_caches": true, "backends": [{"backend": "cpu",
    "hardware": "this machine", "copy_bytes_per_second": 2e8, "flops_per_second": {}}],)");
  const Diagnostics found = compared(old, {0.002});
  CHECK(found.errors.size() == 2);
  CHECK_HAS(spell(found.warnings), "old.json lacks kernels that take 40% of this replay's time");
}

TEST_CASE("a report with warm caches is a baseline for its dense kernels") {
  const Diagnostics found = compared(old_report(""), {0.002});
  REQUIRE(found.errors.size() == 1);
  CHECK(found.errors[0].nodes == std::vector<std::string>{"a", "b"});
  CHECK_HAS(spell(found.warnings), "baseline_differs: old.json was timed with warm caches");
  CHECK_HAS(spell(compared(R"({"replay": {"kernels": []}})", {1}).errors), "nothing was compared");
}

TEST_CASE("a GPU's calibrated profile has its size, or no step could be said to fit") {
  const Processor gpu = {.backend = "cuda",
                         .measure =
                             [](const Task&, const Sampling&) {
                               return Measurement{KernelStatus::verified, "", {0.001}};
                             },
                         .probe = [](abi::Probe, const Sampling&) { return 1e12; },
                         .card = {16 << 20, 8.6}};
  std::string text;
  JsonWriter json([&](std::string_view part) { text += part; });
  json.begin_object();
  write_hardware(calibrate(gpu, [](size_t, size_t) {}), json);
  json.end();
  CHECK_HAS(text, "\"memory\": 16777216,");
  CHECK_HAS(text, "\"compute_capability\": 8.6,");
}

TEST_CASE("a baseline that is no replay is refused") {
  const auto refused = [](const char* text) {
    return refusal([&] { Baseline(text, "old.json"); });
  };
  for (const char* text : {"[]", "{}", R"({"replay": null})"}) {
    CHECK_HAS(refused(text), "old.json: it holds no replay");
  }
  CHECK_HAS(refused(R"({"version": 2, "kernels": []})"), "a later graphplace");
  CHECK_HAS(refused(R"({"kernels": [{"op": "A", "median_seconds": -1, "nodes": []}]})"),
            "kernels[0].median_seconds: it is negative");
}

}  // namespace
}  // namespace graphplace::test
