#include "analysis/cost/measured_times.h"

#include "base/json/value.h"
#include "graph/device_spec.h"
#include "graph/framework.h"
#include "graphplace/error.h"

namespace graphplace {
namespace {

constexpr const char* kHowToMakeOne =
    "save one with `graphplace replay GRAPH --all --format json > FILE`, or write the RunMetadata "
    "of a step that ran with trace_level=FULL_TRACE";

void read_replay(const JsonValue& report, MeasuredTimes& times) {
  require_known_version(report);
  const JsonValue* nested = report.find("replay");
  const JsonValue& replay = nested != nullptr ? *nested : report;
  if (replay.is_null() || replay.find("kernels") == nullptr) return;
  for (const JsonValue& kernel : replay.at("kernels").items()) {
    const JsonValue& seconds = kernel.at("median_seconds");
    if (seconds.is_null()) continue;
    if (seconds.as_real() < 0 || seconds.as_real() > 1e9)
      seconds.fail("no kernel takes that long", kHowToMakeOne);
    const JsonValue *main = kernel.find("main_nodes"),
                    *bytes = kernel.find(main != nullptr ? "main_bytes" : "bytes"),
                    *backend = kernel.find("backend");
    if (backend == nullptr) backend = replay.find("backend");
    const bool is_gpu = backend != nullptr && backend->as_string() != "cpu";
    MeasuredTimes::Entry entry{seconds.as_real(), kernel.at("op").as_string()};
    if (bytes != nullptr && !bytes->is_null()) entry.bytes = bytes->as_integer(0, INT64_MAX);
    entry.is_fusion = entry.op == "Fusion";
    // The ops that are fused in follow the main one's.
    entry.op.resize(entry.is_fusion ? 0 : std::min(entry.op.find('+'), entry.op.size()));
    auto& by_name = times.by_type[is_gpu ? DeviceSpec::kGpu : DeviceSpec::kCpu];
    for (const JsonValue& node : (main != nullptr ? *main : kernel.at("nodes")).items()) {
      // A node may run two kernels.
      const auto [place, is_new] = by_name.try_emplace(node.as_string(), entry);
      if (!is_new) place->second.seconds += entry.seconds;
    }
    if (main == nullptr || entry.is_fusion) continue;
    // Each main node is listed before those that are fused into it.
    MeasuredTimes::Entry follower;
    for (const JsonValue& node : kernel.at("nodes").items()) {
      if (by_name.contains(node.as_string())) {
        follower.fused_into = node.as_string();
      } else if (!follower.fused_into.empty()) {
        by_name.emplace(node.as_string(), follower);
      }
    }
  }
}

}  // namespace

MeasuredTimes MeasuredTimes::parse(std::string_view content, const std::string& file,
                                   const Framework& framework) {
  MeasuredTimes times{file};
  if (json_object_has(content, "command") || json_object_has(content, "kernels")) {
    read_replay(JsonValue::parse(content, file), times);
  } else {
    framework.read_profile(content, times);
  }
  if (times.by_type[0].empty() && times.by_type[1].empty())
    throw Error(file, "it holds no times of nodes", kHowToMakeOne);
  return times;
}

}  // namespace graphplace
