#include <doctest/doctest.h>

#include "audit/comparison.h"
#include "audit/reports.h"
#include "audit/tiny_framework.h"
#include "support/graphs.h"

namespace graphplace::test {

namespace {

constexpr const char* kOnGpu =
    "input float32 batch 1024 @gpu\nweight int4 1024 4096 @gpu\ndense 0 1 @gpu\nflip 2 @gpu";

Audit open_tiny(const std::string& text, const Options& options) {
  return Audit(std::make_shared<Stages>(tiny_framework(), GraphContent{Bytes(text), "tiny"}, "tiny",
                                        options));
}

std::string written(void (*write)(const report::Report&, const JsonWriter::Sink&),
                    const report::Report& report) {
  std::string text;
  write(report, [&](std::string_view part) { text += part; });
  return text;
}

TEST_CASE("another framework's memory is counted, with weights of four bits") {
  constexpr int64_t kPeak = 8 * 1024 * 4 + 1024 * 4096 / 2 + 2 * 8 * 4096 * 4;
  const auto memory = [](int64_t budget) {
    return open_tiny(kOnGpu, {.gpus = 1, .batch = 8, .budgets = {{"GPU", budget}}, .reserve = 0})
        .memory();
  };
  CHECK(memory(kPeak).steps.at(0).devices.at(0).peak_bytes == kPeak);
  CHECK(memory(kPeak).verdict == Verdict::fits);
  CHECK(memory(kPeak - 1).verdict == Verdict::does_not_fit);
  CHECK(open_tiny(kOnGpu, {.gpus = 1, .budgets = {{"GPU", kPeak}}, .reserve = 0, .max_batch = true})
            .memory()
            .max_batch == 8);
}

TEST_CASE("dimensions of one name have one size") {
  Audit audit = open_tiny("input float32 batch width\ninput float32 3 width\nflip 1",
                          {.gpus = 1, .inputs = {{"input#0", {2, 100}}}});
  CHECK(audit.memory().steps.at(0).devices.at(0).upper_bound_bytes == 2 * 3 * 100 * 4);
}

TEST_CASE("an op that another framework does not know is unknown, and not free") {
  Audit audit = open_tiny("input float32 4 4\nmystery 0", {.gpus = 1, .budgets = {{"", 1 << 30}}});
  CHECK(audit.memory().verdict == Verdict::unknown);
  CHECK_FALSE(audit.estimate().seconds);
}

TEST_CASE("another framework's step is timed by its ops' records") {
  constexpr double kFlops = 2.0 * 4096 * 1024 * 4096, kT4 = 8.1e12 * 0.7;
  Audit audit =
      open_tiny("input float32 batch 1024 @gpu\nweight float32 1024 4096 @gpu\ndense 0 1 @gpu",
                {.gpus = 1, .batch = 4096, .gpu = "t4"});
  const std::vector<StepEstimate::Load>& loads = audit.stages().estimate().devices;
  CHECK(loads.back().seconds == doctest::Approx(kFlops / kT4).scale(0).epsilon(0.01));
}

TEST_CASE("another framework's graphs are compared") {
  const Options options{.gpus = 1, .batch = 8};
  std::string moved = kOnGpu;
  moved.resize(moved.size() - 5);
  Comparison comparison({{"old", kOnGpu}, options, false, &tiny_framework()},
                        {{"new", moved}, options, false, &tiny_framework()}, {.gpu_to_cpu = true});
  const report::Report report = comparison.report();
  CHECK(report.diff->moved_count() == 1);
  CHECK(fails(report));
  CHECK(report.diff->findings.at(0).nodes == std::vector<std::string>{"flip#3"});
  CHECK(report.diff->traffic.at(0).change() == 8 * 4096 * 4);
}

TEST_CASE("another framework's audit is reported") {
  Audit audit = open_tiny(kOnGpu, {.gpus = 1, .batch = 8, .budgets = {{"GPU", 1 << 20}}});
  const report::Report report = audit_report(audit, false);
  const JsonValue json = JsonValue::parse(written(report::write_json, report), "report");
  CHECK(json.at("nodes").items().at(2).at("name").as_string() == "dense#2");
  CHECK(json.at("findings").items().at(0).at("rule").as_string() == "over_budget");
  const std::string text = render_text(summary(report), false);
  CHECK_HAS(text, "Tiny 1 rules");
  CHECK(text.find("TensorFlow") == std::string::npos);
  CHECK_HAS(written(report::write_html, report), "Tiny 1 rules");
}

}  // namespace

}  // namespace graphplace::test
