#include <fmt/core.h>

#include <array>
#include <map>

#include "base/quantities.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

using optimize::Figures;

Section comparison(const Report& report) {
  constexpr std::array kTitles = {"", "One device", "Layer-wise split", "Earliest task first"};
  const optimize::Optimum& optimum = *report.optimum;
  const char* mark = report.estimate->seconds() ? "" : "+";
  const bool has_gpus = hardware_in_use(*report.estimate)[0].is_gpu;
  Table table{.titles = {"Placement", ">Step", ">Ratio", has_gpus ? ">GPUs" : ">Devices",
                         ">Highest peak", "Memory"}};
  const auto add_time = [&](std::string title, double seconds) -> std::vector<std::string>& {
    return table.rows.emplace_back(std::vector<std::string>{
        std::move(title), format_seconds(seconds) + mark,
        optimum.found.seconds > 0 ? fmt::format("{:.2f}", seconds / optimum.found.seconds) : "-"});
  };
  const auto add = [&](const std::string& title, const Figures& figures) {
    if (!figures.is_placed)
      return table.rows.push_back({title, "-", "-", "-", "-", "cannot be placed"});
    std::vector<std::string>& row = add_time(title, figures.seconds);
    row.insert(row.end(), {format_count(figures.devices), amount(figures.peak),
                           figures.verdict == Verdict::does_not_fit
                               ? format_bytes(figures.shortfall) + " too much"
                           : report.memory->verdict ? std::string(verdict_words(figures.verdict))
                                                    : "not checked"});
  };
  add("Current placement", optimum.start);
  for (const optimize::Baseline& baseline : optimum.baselines)
    add(kTitles[static_cast<size_t>(baseline.method)], baseline.figures);
  add(optimum.shortfall ? "Closest to fitting" : "This plan", optimum.found);
  const optimize::LowerBound& bound = optimum.lower_bound.value();
  std::vector<std::string>& row =
      add_time(bound.critical_path >= bound.shared_work ? "Lower bound: critical path"
                                                        : "Lower bound: work over devices",
               bound.seconds());
  row.resize(table.titles.size());
  return {"Placements",
          {fmt::format("Placements of '{}' (from {})", report.estimate->step->name,
                       report.estimate->step->found_by),
           std::move(table)}};
}

Section devices(const Report& report) {
  std::map<DeviceId, std::pair<Size, const DeviceMemory*>> peaks;
  for (const StepMemory& step : report.memory->steps) {
    for (const DeviceMemory& memory : step.devices)
      peaks[memory.device] = {Size::larger(peaks[memory.device].first, memory.total()), &memory};
  }
  std::map<DeviceId, double> busy;
  for (const StepEstimate::Load& load : report.estimate->devices) busy[load.device] = load.seconds;
  Table table{.titles = {"Device", ">Busy", ">Variables", ">Peak", ">Usable"},
              .terminal_rows = kTerminalRows};
  for (const auto& [device, entry] : peaks) {
    const auto& [peak, memory] = entry;
    table.rows.push_back(
        {report.placer->cluster.short_name(device),
         busy[device] > 0
             ? fmt::format("{:.1f}%", 100 * busy[device] / report.estimate->known_seconds)
             : "-",
         amount(memory->variables(), bytes_cell), amount(peak),
         memory->usable ? format_bytes(*memory->usable) : "-"});
  }
  return {"Devices", {std::move(table)}};
}

std::string search_note(const optimize::Optimum& optimum) {
  if (optimum.method != SearchMethod::search) return "Only the baseline that --method names.";
  if (optimum.movable_groups == 0)
    return "Nothing can move: kernels, the plan and the cluster leave each group one device.";
  return fmt::format(
      "Tried {} of {}{}.",
      optimum.is_exhaustive ? "every placement" : counted(optimum.tries, "placement"),
      counted(optimum.movable_groups, "group"),
      optimum.is_cut_short    ? "; --time-limit ended the search, so another run may differ"
      : optimum.is_exhaustive ? ""
                              : fmt::format(" with seed {}; --effort 10 tries more", optimum.seed));
}

}  // namespace

void add_optimum(const Report& report, Document& document) {
  if (report.estimate == nullptr || report.memory == nullptr) return;
  const optimize::Optimum& optimum = *report.optimum;
  // There was no search, and the error says what is missing.
  if (!optimum.found.fits() && !optimum.shortfall) return;
  document.insert(document.end(), {comparison(report), devices(report)});
  Section notes{
      "",
      {search_note(optimum), fmt::format("Estimated for {}.", hardware_words(*report.estimate)),
       std::string(kTimeAssumptions)}};
  if (optimum.has_servers && optimum.start.fits() && optimum.start.seconds < optimum.found.seconds)
    notes.add(
        "The current placement is faster, but spreads the variables unevenly over the servers.");
  if (optimum.drops_requests)
    notes.add(
        "The plan drops the file's requests for GPUs, and those that the cluster cannot meet.");
  if (!report.memory->verdict)
    notes.add("No device has a capacity, so memory was not checked; see --gpu and --budget.");
  if (report.diagnostics.errors.empty() && !report.written_plan)
    notes.add("-o FILE writes the plan.");
  document.push_back(std::move(notes));
}

}  // namespace graphplace::report
