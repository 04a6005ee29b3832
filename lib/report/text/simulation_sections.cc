#include <fmt/core.h>

#include <algorithm>

#include "base/quantities.h"
#include "base/text.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

using Timed = StepEstimate::Activity;

constexpr size_t kLongestShown = 5;

std::string time_cell(const Timed& activity) {
  return format_seconds(activity.seconds) + (activity.is_known ? "" : "+");
}

std::string step_share(const StepEstimate& estimate, double seconds) {
  return fmt::format("{:.1f}%", seconds > 0 ? 100 * seconds / estimate.known_seconds : 0);
}

Section load_section(const StepEstimate& estimate, const Cluster& cluster) {
  std::vector<StepEstimate::Load> loads = estimate.devices;
  if (loads.size() > kTerminalRows) loads = largest_first(loads, &StepEstimate::Load::seconds);
  Table table{.titles = {"Device", ">Kernels", ">Busy", ">Share"}, .terminal_rows = kTerminalRows};
  for (const StepEstimate::Load& load : loads) {
    table.rows.push_back({cluster.short_name(load.device), format_count(rounded(load.calls)),
                          format_seconds(load.seconds) + (estimate.seconds() ? "" : "+"),
                          step_share(estimate, load.seconds)});
  }
  std::string step =
      fmt::format("Step '{}' (from {})", estimate.step->name, estimate.step->found_by);
  if (estimate.replicate) step += fmt::format(", on each task of '{}'", *estimate.replicate);
  Section section{"Step time", {step + ": " + time_words(estimate)}};
  if (!table.rows.empty()) section.add(std::move(table));
  return section;
}

Section critical_path(const StepEstimate& estimate, const Cluster& cluster, const Graph& graph) {
  const std::vector<Timed> longest = largest_first(estimate.critical_path, &Timed::seconds);
  if (longest.empty()) return {};
  Table table{.titles = {">Time", ">Share", ">Calls", "Where", "Slowest on the path"}};
  for (const Timed& each : at_most(kLongestShown, longest)) {
    const std::string to = each.is_kernel() ? "" : " -> " + cluster.short_name(each.to);
    table.rows.push_back({time_cell(each), step_share(estimate, each.seconds),
                          format_count(rounded(each.calls)), cluster.short_name(each.from) + to,
                          activity_name(graph, each)});
  }
  table.unlisted_rows = longest.size() - table.rows.size();
  const double sending = estimate.critical_transfer_seconds();
  return {"Critical path",
          {fmt::format("The critical path is {} kernels and {} transfers.",
                       step_share(estimate, estimate.known_seconds - sending),
                       step_share(estimate, sending)),
           std::move(table)}};
}

Section slow_transfers(const StepEstimate& estimate, const Cluster& cluster, const Graph& graph) {
  if (estimate.transfers.empty()) return {};
  Table table{.titles = {">Time", ">Size", ">Calls", "From", "To", "Link", "Costliest transfers"}};
  for (const Timed& each : at_most(kLongestShown, estimate.transfers)) {
    table.rows.push_back({time_cell(each), each.is_known ? format_bytes(rounded(each.bytes)) : "?",
                          format_count(rounded(each.calls)), cluster.short_name(each.from),
                          cluster.short_name(each.to), std::string(medium_name(each.medium)),
                          activity_name(graph, each)});
  }
  table.unlisted_rows = estimate.transfers.size() - table.rows.size();
  return {"Transfers", {std::move(table)}};
}

}  // namespace

std::string time_words(const StepEstimate& estimate) {
  return estimate.seconds() ? "about " + format_seconds(estimate.known_seconds)
                            : fmt::format("unknown (the known part is {})",
                                          format_seconds(estimate.known_seconds));
}

std::vector<Machine::Kind> hardware_in_use(const StepEstimate& estimate) {
  std::vector<Machine::Kind> kinds;
  for (const StepEstimate::Load& load : estimate.devices) {
    const Machine::Kind& kind = estimate.machine->kinds()[estimate.machine->kind(load.device)];
    if (std::ranges::count(kinds, kind) == 0) kinds.push_back(kind);
  }
  if (kinds.empty()) kinds.push_back(estimate.machine->kinds().back());
  std::stable_partition(kinds.begin(), kinds.end(),
                        [](const Machine::Kind& kind) { return kind.is_gpu; });
  return kinds;
}

std::string hardware_words(const StepEstimate& estimate) {
  std::vector<std::string> names;
  for (const Machine::Kind& kind : hardware_in_use(estimate)) {
    // A host that only feeds GPUs is not worth a word.
    if (kind.is_assumed && !kind.is_gpu && !names.empty()) continue;
    names.push_back(!kind.is_assumed ? kind.hardware->name
                    : kind.is_gpu    ? kind.hardware->name + " (assumed; --gpu names another)"
                                     : "an assumed server CPU");
  }
  return listed(names) +
         (estimate.profile
              ? fmt::format(", with {} of {} timed by {}", format_count(estimate.measured_nodes),
                            counted(estimate.kernel_nodes, "kernel"), *estimate.profile)
              : "");
}

std::string activity_name(const Graph& graph, const Timed& activity) {
  const std::string node(graph.name(activity.subject.node));
  return activity.is_kernel()                ? node
         : activity.subject.slot == kControl ? "^" + node
                                             : tensor_name(graph, activity.subject);
}

void add_simulation(const Report& report, Document& document) {
  if (report.estimate == nullptr) return;
  const StepEstimate& estimate = *report.estimate;
  const Cluster& cluster = estimate.machine->cluster();
  document.push_back(load_section(estimate, cluster));
  document.push_back(critical_path(estimate, cluster, report.shaped->graph()));
  document.push_back(slow_transfers(estimate, cluster, report.shaped->graph()));
  document.push_back(
      {"", {"Estimated for " + hardware_words(estimate) + ".", std::string(kTimeAssumptions)}});
  if (estimate.chooses_branches)
    document.back().add("Where a branch depends on the data, the costliest one is counted.");
}

}  // namespace graphplace::report
