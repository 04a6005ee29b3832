#include <fmt/core.h>

#include <algorithm>

#include "base/quantities.h"
#include "base/text.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

using Timed = StepEstimate::Activity;

constexpr size_t kLongestShown = 5;

class SimulationWriter {
 public:
  explicit SimulationWriter(const Report& report)
      : graph_(report.shaped->graph()), estimate_(*report.estimate) {}

  Section devices() const {
    std::vector<StepEstimate::Load> loads = estimate_.devices;
    if (loads.size() > kTerminalRows) {
      std::ranges::stable_sort(loads,
                               [](const auto& a, const auto& b) { return a.seconds > b.seconds; });
    }
    Table table{.titles = {"Device", ">Kernels", ">Busy", ">Share"},
                .terminal_rows = kTerminalRows};
    for (const StepEstimate::Load& load : loads) {
      table.rows.push_back({name(load.device), format_count(rounded(load.calls)),
                            format_seconds(load.seconds) + (estimate_.seconds() ? "" : "+"),
                            share(load.seconds)});
    }
    Section section{
        "Step time",
        {fmt::format(
            "Step '{}' (from {}){}: {}", estimate_.step->name, estimate_.step->found_by,
            estimate_.replicate ? fmt::format(", on each task of '{}'", *estimate_.replicate) : "",
            time_words(estimate_))}};
    if (!table.rows.empty()) section.blocks.emplace_back(std::move(table));
    return section;
  }

  Section critical_path() const {
    std::vector<Timed> longest = estimate_.critical_path;
    if (longest.empty()) return {};
    std::ranges::stable_sort(longest,
                             [](const Timed& a, const Timed& b) { return a.seconds > b.seconds; });
    Table table = table_of({">Time", ">Share", ">Calls", "Where", "Longest on it"}, longest);
    for (size_t i = 0; i < table.rows.size(); ++i) {
      const Timed& each = longest[i];
      table.rows[i] = {
          time_of(each), share(each.seconds), format_count(rounded(each.calls)),
          each.is_kernel() ? name(each.from) : name(each.from) + " -> " + name(each.to),
          activity_name(graph_, each)};
    }
    const double sending = estimate_.critical_transfer_seconds();
    return {"Critical path",
            {fmt::format("The critical path is {} kernels and {} transfers.",
                         share(estimate_.known_seconds - sending), share(sending)),
             std::move(table)}};
  }

  Section transfers() const {
    const std::vector<Timed>& all = estimate_.transfers;
    if (all.empty()) return {};
    Table table =
        table_of({">Time", ">Size", ">Calls", "From", "To", "Link", "Costliest transfers"}, all);
    for (size_t i = 0; i < table.rows.size(); ++i) {
      const Timed& each = all[i];
      table.rows[i] = {time_of(each),
                       each.is_known ? format_bytes(rounded(each.bytes)) : "?",
                       format_count(rounded(each.calls)),
                       name(each.from),
                       name(each.to),
                       std::string(medium_name(each.medium)),
                       activity_name(graph_, each)};
    }
    return {"Transfers", {std::move(table)}};
  }

 private:
  static std::string time_of(const Timed& activity) {
    return format_seconds(activity.seconds) + (activity.is_known ? "" : "+");
  }

  static Table table_of(std::vector<std::string_view> titles, const std::vector<Timed>& all) {
    Table table{.titles = std::move(titles)};
    table.rows.resize(std::min(all.size(), kLongestShown));
    table.unlisted_rows = all.size() - table.rows.size();
    return table;
  }

  std::string name(DeviceId device) const {
    return estimate_.machine->cluster().short_name(device);
  }
  std::string share(double seconds) const {
    return fmt::format("{:.1f}%", seconds > 0 ? 100 * seconds / estimate_.known_seconds : 0);
  }

  const Graph& graph_;
  const StepEstimate& estimate_;
};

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
  std::ranges::stable_partition(kinds, [](const auto& kind) { return kind.is_gpu; });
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
  const SimulationWriter writer(report);
  document.insert(document.end(), {writer.devices(), writer.critical_path(), writer.transfers()});
  Section notes{"",
                {fmt::format("Timed on {}.", hardware_words(*report.estimate)),
                 std::string(kTimeAssumptions)}};
  if (report.estimate->chooses_branches)
    notes.blocks.emplace_back("Where data picks a branch, the costliest is taken.");
  document.push_back(std::move(notes));
}

}  // namespace graphplace::report
