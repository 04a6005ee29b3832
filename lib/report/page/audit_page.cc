// The static part of an audit's page.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/quantities.h"
#include "replay/replay.h"
#include "report/page/page.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

using Tone = Item::Tone;
using Figure = Banner::Figure;

int64_t unplaced_count(const Report& report) {
  return std::ranges::count(report.placement->nodes, kNoDevice, &Decision::device);
}

std::pair<Tone, std::string> verdict_of(const Report& report,
                                        const std::vector<Finding>& findings) {
  if (report.memory == nullptr)
    return {Tone::bad, unplaced_count(report) > 0 ? "Cannot be placed" : "The graph has errors"};
  const std::optional<Verdict> verdict = report.memory->verdict;
  if (verdict == Verdict::does_not_fit) return {Tone::bad, "Placed, but does not fit in memory"};
  const bool has_errors = !findings.empty() && findings[0].severity == Severity::error;
  if (has_errors)
    return {Tone::bad,
            verdict == Verdict::fits ? "Fits in memory, but has errors" : "Placed, with errors"};
  if (verdict == Verdict::fits) return {Tone::good, "Placed, and fits in memory"};
  if (verdict == Verdict::unknown) return {Tone::caution, "Placed; whether it fits is unknown"};
  return {Tone::quiet, "Placed; memory not checked, as no capacity was given"};
}

std::string figure_of(const Size& size) {
  return size.least == 0 && !size.is_exact() ? "Unknown" : amount(size);
}

Figure placement_figure(const Report& report) {
  const int64_t all = report.graph().size(), unplaced = unplaced_count(report);
  if (unplaced > 0)
    return {"Placement", format_count(unplaced) + " unplaced", "of " + counted(all, "node")};
  std::set<DeviceId> used;
  for (const Decision& node : report.placement->nodes) used.insert(node.device);
  return {"Placement", counted(all, "node"), "on " + counted(used.size(), "device")};
}

Figure peak_figure(const Report& report, const StepMemory& step) {
  if (step.devices.empty()) return {"Peak memory", "None", "the step uses no device"};
  const DeviceMemory& memory = *fullest_first(step)[0];
  const Size peak = memory.total();
  const std::string device = report.placer->cluster.short_name(memory.device);
  const std::string where =
      memory.usable ? fmt::format("of {} usable on {}", format_bytes(*memory.usable), device)
                    : fmt::format("on {}, capacity not given", device);
  return {"Peak memory", figure_of(peak), where + (peak.is_exact() ? "" : "; a lower bound")};
}

Figure traffic_figure(const StepMemory& step) {
  if (step.transfers.empty()) return {"Traffic", "None", "between devices"};
  Size total;
  for (const Transfer& transfer : step.transfers) total += transfer.size();
  return {"Traffic", figure_of(total),
          fmt::format("{}between devices, each step", total.is_exact() ? "" : "a lower bound; ")};
}

Figure time_figure(const StepEstimate& estimate) {
  return {"Estimated step", estimate.seconds() ? format_seconds(*estimate.seconds()) : "Unknown",
          "on " + hardware_words(estimate)};
}

Figure replay_figure(const Report& report) {
  if (report.replay == nullptr) return {"Replay", "Not run", "no kernel was timed"};
  const replay::Totals totals(*report.replay);
  if (totals.by_op.empty()) return {"Replay", "No times", "no kernel could be timed"};
  return {"Replay", format_seconds(totals.seconds),
          fmt::format("{} of one step, on {}", counted(report.replay->kernels.size(), "kernel"),
                      report.replay->processors.front().backend)};
}

Banner banner_of(const Report& report, const std::vector<Finding>& findings) {
  const std::string file = std::filesystem::path(report.file->model().file).filename();
  Banner banner{"Audit of " + file};
  for (const auto& line : heading(report).blocks)
    banner.context.push_back(std::get<std::string>(line));
  if (banner.context[0].starts_with(file + ": ")) banner.context[0].erase(0, file.size() + 2);
  std::tie(banner.tone, banner.verdict) = verdict_of(report, findings);
  banner.figures = {placement_figure(report)};
  if (report.memory != nullptr) {
    const StepMemory& step = report.memory->steps[worst_step(*report.memory)];
    banner.figures.push_back(peak_figure(report, step));
    banner.figures.push_back(traffic_figure(step));
  } else {
    for (const std::string_view label : {"Peak memory", "Traffic"})
      banner.figures.push_back({label, "Unknown", "until the errors are fixed"});
  }
  if (report.estimate != nullptr) banner.figures.push_back(time_figure(*report.estimate));
  banner.figures.push_back(replay_figure(report));
  return banner;
}

// The script shows only those of the chosen step.
void add_for_step(size_t step, const Section& section, Html& html) {
  html.add_markup(fmt::format("<div data-step=\"{}\">", step));
  html.add_blocks(section);
  html.add_markup("</div>\n");
}

void add_memory_panels(const Report& report, Html& html) {
  Document tables, peak, rest;
  add_memory(report, true, rest);
  // It ends with the unknown sizes and the conclusion.
  for (auto section = rest.begin(); section != rest.end() - 2; ++section) {
    if (section->title.starts_with("Transfers") || section->title == "Layers") continue;
    (section->title.starts_with("Memory") ? tables : peak).push_back(std::move(*section));
  }
  rest.erase(rest.begin(), rest.end() - 2);
  rest.push_back(remedy_section(report));

  html.begin_panel("memory", "Memory", "Memory against capacity");
  html.add_view("memory");
  Section later_steps{"The other entry points"};
  for (size_t step = 0; step < tables.size(); ++step) {
    const auto& blocks = tables[step].blocks;
    if (is_offered(*report.memory, step)) {
      add_for_step(step, tables[step], html);
    } else {
      later_steps.blocks.insert(later_steps.blocks.end(), blocks.begin(), blocks.end());
    }
  }
  html.add_folded(later_steps);
  for (const Section& section : rest) html.add_blocks(section);
  html.end_panel();

  html.begin_panel("timeline", "Timeline", "Memory through one step");
  html.add_view("timeline");
  html.add_markup("<noscript>");
  for (const Section& section : peak) html.add_blocks(section);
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
  const Banner banner = banner_of(report, findings);
  add_banner(banner, findings, html);
  add_findings(report, findings, html);
  if (report.memory != nullptr) add_memory_panels(report, html);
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
