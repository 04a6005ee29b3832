#include "report/json/json_output.h"

namespace graphplace::report {
namespace {

using optimize::Figures;

void write_figures(const Report& report, const Figures& figures, bool is_timed, JsonWriter& json) {
  const bool is_placed = figures.is_placed;
  json.field("fits",
             only_if(!is_placed || (report.has_verdict() && figures.verdict != Verdict::unknown),
                     figures.fits()));
  json.field("placed", is_placed);
  json.field("step_seconds", only_if(is_placed && is_timed, figures.seconds));
  json.field("peak_bytes", only_if(is_placed, figures.peak.least));
  json.field("shortfall_bytes", only_if(is_placed, figures.shortfall));
  json.field("devices_used", only_if(is_placed, figures.devices));
}

void write_shortfall(const Report& report, const optimize::Shortfall& shortfall, JsonWriter& json) {
  json.key("shortfall").begin_object();
  json.field("bytes", report.optimum->found.shortfall);
  json.field("device", report.device_name(shortfall.device));
  json.field("step", shortfall.step);
  json.field("group", shortfall.group);
  json.field("group_bytes", shortfall.group_bytes);
  json.field("group_is_too_large_alone", shortfall.is_too_large_alone);
  json.field("max_batch", shortfall.largest_batch);
  json.field("min_gpus", shortfall.fewest_gpus);
  json.end();
}

}  // namespace

void write_optimum(const Report& report, JsonWriter& json) {
  const optimize::Optimum& optimum = *report.optimum;
  const bool is_timed = report.estimate != nullptr && report.estimate->seconds();
  const optimize::LowerBound bound = optimum.lower_bound.value_or(optimize::LowerBound());
  const bool has_bound = optimum.lower_bound.has_value();
  write_figures(report, optimum.found, is_timed, json);
  json.field("lower_bound_seconds", only_if(has_bound, bound.seconds()));
  json.field("critical_path_seconds", only_if(has_bound, bound.critical_path));
  json.field("shared_work_seconds", only_if(has_bound, bound.shared_work));
  json.field("plan", report.written_plan);
  json.key("start").begin_object(kOneLine);
  write_figures(report, optimum.start, is_timed, json);
  json.end();
  write_objects(json, "baselines", optimum.baselines, [&](const optimize::Baseline& baseline) {
    json.field("name", optimize::method_name(baseline.method));
    write_figures(report, baseline.figures, is_timed, json);
  });
  optimum.shortfall ? write_shortfall(report, *optimum.shortfall, json)
                    : json.field("shortfall", std::nullopt);
  write_objects(json, "partition", optimum.proposals, [&](const auto& proposal) {
    json.field("variable", proposal.variable);
    json.field("bytes", proposal.bytes);
    json.field("shards", proposal.shards);
    json.field("imbalance", proposal.imbalance);
    json.field("imbalance_after", proposal.imbalance_after);
    json.key("rule").literal(proposal.rule());
  });
  json.key("search").begin_object(kOneLine);
  json.field("method", optimize::method_name(optimum.method));
  json.field("seed", optimum.seed);
  json.field("groups", optimum.groups);
  json.field("movable_groups", optimum.movable_groups);
  json.field("placements_tried", optimum.tries);
  json.field("exhaustive", optimum.is_exhaustive);
  json.field("cut_short", optimum.is_cut_short);
  json.field("names_in_plan", optimum.plan.names);
  json.end();
}

}  // namespace graphplace::report
