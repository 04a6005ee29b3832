#include "replay/common/conventions.h"
#include "replay/replay.h"
#include "replay/selection.h"
#include "report/json/json_output.h"

namespace graphplace::report {
namespace {

void write_backends(const replay::Replay& run, JsonWriter& json) {
  write_objects(json, "backends", run.processors, [&](const replay::Processor& processor) {
    const replay::Roofline& roofline = processor.roofline;
    json.field("backend", processor.backend);
    json.field("hardware", processor.hardware);
    json.field("copy_bytes_per_second", roofline.copy_bytes);
    json.field("read_bytes_per_second", roofline.read_bytes);
    json.field("write_bytes_per_second", roofline.write_bytes);
    json.field("upload_bytes_per_second", roofline.upload_bytes);
    json.field("download_bytes_per_second", roofline.download_bytes);
    json.key("flops_per_second").begin_object(kOneLine);
    for (const auto& [element, rate] : roofline.flops) json.field(replay::name_of(element), rate);
    json.end();
  });
}

void write_kernel(const Report& report, const replay::Totals& totals,
                  const replay::Workload& workload, JsonWriter& json) {
  const replay::Timing& timing = workload.measurement.timing;
  const auto if_timed = [&](auto value) { return only_if(workload.is_verified(), value); };
  json.field("op", workload.op);
  json.field("size", replay::size_text(workload.task));
  json.field("size_is_bound", workload.is_at_bound);
  json.field("dtype", replay::name_of(workload.task.kernel.element));
  json.field("backend", report.replay->processor(workload).backend);
  json.field("verified", workload.is_verified());
  json.field("median_seconds", if_timed(timing.median_seconds));
  json.field("spread", if_timed(timing.spread));
  json.field("samples", timing.samples);
  json.field("stopped", if_timed(replay::stop_name(timing.stop)));
  json.field("calls", workload.calls);
  json.field("calls_are_known", workload.has_known_calls);
  json.field("seconds", if_timed(workload.step_seconds()));
  json.field("share", if_timed(totals.share_of_step(workload.step_seconds())));
  json.field("flops", workload.cost.flops);
  json.field("bytes", workload.cost.bytes);
  const replay::Rates rates = replay::rates_of(*report.replay, workload);
  json.field("flops_per_second", rates.flops_per_second);
  json.field("bytes_per_second", rates.bytes_per_second);
  json.field("roofline_share", rates.roofline_share);
  json.field("limit", unless_empty(rates.limit));
  json.field("operations_saved", workload.measurement.operations_saved);
  json.field("converts_layout", workload.measurement.converts_layout);
  json.field("baseline_seconds", workload.baseline_seconds);
  json.field("nodes", names_of(report, workload.nodes));
  if (!workload.is_fused() && workload.main_bytes == workload.cost.bytes) return;
  json.field("main_nodes", names_of(report, workload.main_nodes));
  json.field("main_bytes", workload.main_bytes);
}

}  // namespace

void write_replay(const Report& report, JsonWriter& json) {
  const replay::Replay& run = *report.replay;
  const replay::Totals totals(run);
  json.field("step", run.step->name);
  json.field("backend", run.processors.front().backend);
  json.field("hardware", run.processors.front().hardware);
  json.field("fallback_reason", unless_empty(run.fallback_reason));
  write_backends(run, json);
  json.field("optimizations", run.is_optimized ? "default" : "none");
  json.field("cold_caches", true);
  json.field("layout_conversion_counted", false);
  json.field("seconds", only_if(!totals.by_op.empty(), totals.seconds));
  json.field("replayed_share", run.unknown_nodes == 0 ? run.known_share : std::nullopt);
  json.field("replayed_share_of_known", run.known_share);
  json.field("nodes_of_unknown_cost", run.unknown_nodes);
  write_objects(json, "kernels", run.kernels,
                [&](const replay::Workload& each) { write_kernel(report, totals, each, json); });

  const auto write_total = [&](const replay::Total& total) {
    json.field("calls", total.calls);
    json.field("seconds", total.seconds);
    json.field("share", totals.share_of_step(total.seconds));
  };
  write_objects(json, "by_op", totals.by_op, [&](const replay::Total& total) {
    json.field("op", total.op);
    write_total(total);
  });
  write_objects(json, "by_device", totals.by_device, [&](const replay::Total& total) {
    json.field("device",
               unless_empty(total.device == kNoDevice ? std::string_view()
                                                      : run.cluster->devices()[total.device].name));
    json.field("backend", total.backend);
    write_total(total);
  });
  write_objects(json, "skipped", run.skipped, [&](const replay::Skipped& entry) {
    json.field("op", entry.op);
    json.field("reason", entry.reason);
    json.field("nodes", names_of(report, entry.nodes));
  });
}

}  // namespace graphplace::report
