// The static part of an audit's page.
#include <fmt/core.h>

#include "report/page/page.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

// The script shows only those of the chosen step.
void add_for_step(size_t step, const Section& section, Html& html) {
  html.add_markup(fmt::format("<div data-step=\"{}\">", step));
  html.add_blocks(section);
  html.add_markup("</div>\n");
}

void add_memory_panel(const Report& report, Html& html) {
  const MemoryAudit& audit = *report.memory;
  html.begin_panel("memory", "Memory", "Memory against capacity");
  html.add_view("memory");
  Section later_steps{"The other entry points"};
  const size_t worst = worst_step(audit);
  for (size_t i = 0; i < audit.steps.size(); ++i) {
    if (!is_offered(audit, i) && is_other_work(audit, audit.steps[i])) continue;
    const Section section = step_section(report, audit.steps[i], i == worst);
    if (is_offered(audit, i)) {
      add_for_step(i, section, html);
    } else {
      later_steps.blocks.insert(later_steps.blocks.end(), section.blocks.begin(),
                                section.blocks.end());
    }
  }
  html.add_folded(later_steps);
  html.add_folded({"Work outside the entry points", other_work_section(report).blocks});
  Section conclusion;
  add_conclusion(report, true, conclusion);
  for (const Section& section : {unknown_section(report), conclusion, remedy_section(report)})
    html.add_blocks(section);
  html.end_panel();
}

void add_batch_panel(const Report& report, Html& html) {
  const BatchCurve& curve = *report.batch_curve;
  html.begin_panel("batch", "Batch", "Memory against batch");
  if (curve.points.empty()) {
    html.add_note(fmt::format("Not drawn: {}.", curve.obstacle));
    return html.end_panel();
  }
  html.add_view("batch");
  Table table{.titles = {">Batch", ">Peak", ">Needed", "Device"}};
  for (const BatchCurve::Point& point : curve.points) {
    table.rows.push_back({format_count(point.batch), amount(point.peak), format_bytes(point.needed),
                          report.placer->cluster.short_name(point.device)});
  }
  html.add_folded({fmt::format("The counts of '{}' as a table", curve.step->name), {table}});
  html.end_panel();
}

void add_timeline_panel(const Report& report, Html& html) {
  const StepMemory& step = report.memory->steps[worst_step(*report.memory)];
  Document peaks;
  for (const DeviceMemory* memory : fullest_devices(step)) add_peak(report, step, *memory, peaks);
  html.begin_panel("timeline", "Timeline", "Memory through one step");
  html.add_view("timeline");
  html.add_markup("<noscript>");
  for (const Section& section : peaks) html.add_blocks(section);
  html.add_markup("</noscript>");
  html.end_panel();
}

void add_traffic_panel(const Report& report, Html& html) {
  html.begin_panel("traffic", "Traffic", "Traffic between devices");
  html.add_markup("<div class=\"beside\">");
  html.add_view("traffic");
  for (size_t i = 0; i < report.memory->steps.size(); ++i) {
    if (!is_offered(*report.memory, i)) continue;
    const StepMemory& step = report.memory->steps[i];
    Section section = transfer_section(report, step);
    section.blocks.emplace(
        section.blocks.begin(),
        fmt::format("{} in '{}'", step.transfers.empty() ? "No transfers" : "Transfers",
                    step.step->name));
    add_for_step(i, section, html);
  }
  html.add_markup("</div>");
  html.end_panel();
}

void add_replay_panel(const Report& report, Html& html) {
  html.begin_panel("replay", "Replay", "Roofline of the replay");
  if (report.replay == nullptr) {
    html.add_note("No kernels were replayed, as --no-replay was given.");
  } else {
    html.add_view("roofline");
    Document document;
    add_replay(report, true, document);
    html.add_blocks(document[0]);
    for (size_t i = 1; i < document.size(); ++i) html.add_folded(document[i]);
  }
  html.end_panel();
}

}  // namespace

std::string add_audit_page(const Report& report, Html& html) {
  const std::vector<Finding> findings = findings_of(report);
  const Banner banner = audit_banner(report, findings);
  add_banner(banner, findings, html);
  add_findings(report, findings, html);
  if (report.memory != nullptr) {
    html.begin_panel("layers", "Layers", "The graph by layers");
    add_layer_views(report, html);
    html.end_panel();
    add_memory_panel(report, html);
    add_batch_panel(report, html);
    add_timeline_panel(report, html);
  }
  html.begin_panel("map", "Map", "Name scopes by device");
  html.add_view("map");
  html.add_folded(device_section(report));
  html.add_folded(scope_section(report));
  html.end_panel();
  if (report.memory != nullptr) {
    add_traffic_panel(report, html);
    add_replay_panel(report, html);
  }
  return banner.title;
}

}  // namespace graphplace::report
