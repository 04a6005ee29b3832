#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/quantities.h"
#include "base/text.h"
#include "replay/common/conventions.h"
#include "replay/size_text.h"
#include "replay/totals.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

using replay::Replay;
using replay::Workload;

std::string percent(std::optional<double> share, int decimals = 0) {
  return share ? fmt::format("{:.{}f}%", 100 * *share, decimals) : "-";
}

// In thousands of millions.
std::string giga(std::optional<double> rate) {
  if (!rate) return "-";
  return fmt::format("{:.{}f}", *rate / 1e9, *rate >= 1e11 ? 0 : *rate >= 1e9 ? 1 : 3);
}

std::string size_cell(const Workload& workload) {
  const replay::Element element = workload.task.kernel.element;
  const bool is_usual =
      element == replay::Element::float32 && workload.task.kernel.family != replay::Family::cast;
  return fmt::format("{}{}{}{}", workload.is_at_bound ? "up to " : "",
                     is_usual ? "" : replay::name_of(element), is_usual ? "" : " ",
                     replay::size_text(workload.task));
}

std::string roofline_text(const replay::Roofline& roofline) {
  std::vector<std::string> parts;
  for (const auto& [element, rate] : roofline.flops) {
    parts.push_back(fmt::format("{} GFLOP/s in {}", giga(rate), replay::name_of(element)));
  }
  for (const auto& [rate, what] : {std::pair(roofline.copy_bytes, "copying"),
                                   std::pair(roofline.upload_bytes, "from the host"),
                                   std::pair(roofline.download_bytes, "to the host")}) {
    if (rate) parts.push_back(fmt::format("{} GB/s {}", giga(rate), what));
  }
  return joined(parts);
}

class ReplaySections {
 public:
  ReplaySections(const Replay& replay, bool details)
      : replay_(replay), totals_(replay), details_(details) {}

  Section kernels() const {
    Section section{"Kernels"};
    for (const replay::Processor& each : replay_.processors) {
      section.blocks.emplace_back(fmt::format(
          "{} {} ({})",
          section.blocks.empty() ? fmt::format("Kernels of '{}' on", replay_.step->name) : "and on",
          each.backend, each.hardware));
      const std::string roofline = roofline_text(each.roofline);
      if (details_ && !roofline.empty()) section.blocks.emplace_back("Roofline: " + roofline);
    }
    if (replay_.kernels.empty()) {
      section.blocks.emplace_back("None could be replayed.");
    } else {
      section.blocks.emplace_back(kernel_table());
      section.blocks.emplace_back(outcome());
      if (details_) add_notes(section);
    }
    if (!replay_.fallback_reason.empty()) {
      section.blocks.emplace_back(
          fmt::format("Fell back to the CPU: {}.", replay_.fallback_reason));
    }
    return section;
  }

  Section by_op() const {
    Table table{.titles = {"Op", ">Calls", ">Time", ">Share"}, .terminal_rows = kTerminalRows};
    for (const replay::Total& total : totals_.by_op)
      add_total({std::string(total.op)}, total, table);
    return table.rows.empty() ? Section() : Section{"Time by op", {table}};
  }

  Section by_device() const {
    Table table{.titles = {"Placed on", "Ran on", ">Calls", ">Time", ">Share"},
                .terminal_rows = kTerminalRows};
    for (const replay::Total& total : totals_.by_device) {
      add_total({total.device == kNoDevice ? "(none)" : replay_.cluster->short_name(total.device),
                 total.backend},
                total, table);
    }
    return table.rows.empty() ? Section() : Section{"Time by device", {table}};
  }

  Section skipped() const {
    struct Row {
      int64_t nodes = 0;
      std::vector<std::string> ops;
    };
    std::map<std::string_view, Row> by_reason;
    for (const replay::Skipped& entry : replay_.skipped) {
      Row& row = by_reason[entry.reason];
      row.nodes += static_cast<int64_t>(entry.nodes.size());
      row.ops.emplace_back(entry.op);
    }
    if (by_reason.empty()) return {};
    Table table{.titles = {"Skipped because", ">Nodes", "Ops"}, .terminal_rows = kTerminalRows};
    for (const auto& [reason, row] : by_reason) {
      table.rows.push_back({std::string(reason), format_count(row.nodes), listed(row.ops)});
    }
    return {"Not replayed", {table}};
  }

 private:
  void add_total(std::vector<std::string> row, const replay::Total& total, Table& table) const {
    row.insert(row.end(), {format_count(total.calls), format_seconds(total.seconds),
                           percent(totals_.share_of_step(total.seconds), 1)});
    table.rows.push_back(std::move(row));
  }

  // Each column's title and cell, so that the two cannot part.
  std::vector<std::pair<std::string_view, std::string>> cells(const Workload& workload) const {
    const replay::Timing& timing = workload.measurement.timing;
    const replay::Rates rates = replay::rates_of(replay_, workload);
    const auto if_timed = [&](const std::string& text) {
      return workload.is_verified() ? text : "-";
    };
    std::vector<std::pair<std::string_view, std::string>> row = {{"Op", std::string(workload.op)},
                                                                 {"Size", size_cell(workload)}};
    if (replay_.processors.size() > 1) row.emplace_back("On", replay_.processor(workload).backend);
    row.emplace_back(">Calls",
                     format_count(workload.calls) + (workload.has_known_calls ? "" : "+"));
    row.emplace_back(">Per call",
                     workload.is_verified() ? format_seconds(timing.median_seconds) : "WRONG");
    if (replay_.baseline != nullptr) {
      const double before = workload.baseline_seconds.value_or(0);
      row.emplace_back(
          ">Change",
          before > 0 ? fmt::format("{:+.0f}%", 100 * (timing.median_seconds / before - 1)) : "-");
    }
    if (details_) {
      row.emplace_back(">Spread", if_timed(percent(timing.spread)));
      row.emplace_back("Samples",
                       if_timed(fmt::format("{:>3} {}", timing.samples, stop_name(timing.stop))));
    }
    row.emplace_back(">Share",
                     if_timed(percent(totals_.share_of_step(workload.step_seconds()), 1)));
    row.emplace_back(">GFLOP/s", giga(rates.flops_per_second));
    row.emplace_back(">GB/s", giga(rates.bytes_per_second));
    row.emplace_back(">Roof", percent(rates.roofline_share));
    return row;
  }

  Table kernel_table() const {
    std::vector<const Workload*> sorted;
    sorted.reserve(replay_.kernels.size());
    for (const Workload& workload : replay_.kernels) sorted.push_back(&workload);
    const auto rank = [](const Workload* w) {
      return w->is_verified() ? w->step_seconds() : INFINITY;
    };
    std::ranges::stable_sort(
        sorted, [&](const Workload* a, const Workload* b) { return rank(a) > rank(b); });
    Table table{.terminal_rows = replay_.top == SIZE_MAX ? 2 * kTerminalRows : replay_.top};
    for (const auto& [title, cell] : cells(*sorted[0])) table.titles.push_back(title);
    for (const Workload* workload : sorted) {
      std::vector<std::string>& row = table.rows.emplace_back();
      for (auto& [title, cell] : cells(*workload)) row.push_back(std::move(cell));
    }
    return table;
  }

  template <class Test>
  int64_t count_kernels(const Test& test) const {
    return std::ranges::count_if(replay_.kernels, test);
  }

  std::string outcome() const {
    const int64_t verified = count_kernels([](const Workload& w) { return w.is_verified(); });
    const int64_t wrong = static_cast<int64_t>(replay_.kernels.size()) - verified;
    // Only all of it is 100%.
    const double share = std::floor(1000 * replay_.known_share.value_or(0)) / 1000;
    return fmt::format(
        "{} verified{}. They take {} of each step, and are {} of its estimated cost{}.",
        counted(verified, "kernel"), wrong > 0 ? fmt::format(", {} wrong", wrong) : "",
        format_seconds(totals_.seconds),
        percent(replay_.skipped.empty() ? 1 : std::min(share, 0.999), 1),
        replay_.unknown_nodes > 0
            ? fmt::format(", without {} of unknown cost", counted(replay_.unknown_nodes, "node"))
            : "");
  }

  void add_notes(Section& section) const {
    const int64_t converted =
        count_kernels([](const Workload& w) { return w.measurement.converts_layout; });
    section.blocks.emplace_back(fmt::format(
        "Medians with cold caches. {}",
        converted > 0
            ? fmt::format("Layout conversion is not counted ({}).", counted(converted, "kernel"))
            : "No kernel needed a layout conversion."));
    if (count_kernels(
            [&](const Workload& w) { return rates_of(replay_, w).roofline_share > 1.1; }) > 0) {
      section.blocks.emplace_back(
          "Roof passes 100% where writes are in place, or stay in the cache.");
    }
    if (count_kernels([](const Workload& w) { return w.measurement.operations_saved > 0; }) > 0) {
      section.blocks.emplace_back(
          "Winograd convolutions skip operations that GFLOP/s counts and Roof does not.");
    }
    if (count_kernels([](const Workload& w) { return !w.has_known_calls; }) > 0) {
      section.blocks.emplace_back("+ marks a loop of unknown length; --iterations gives it one.");
    }
  }

  const Replay& replay_;
  replay::Totals totals_;
  bool details_;
};

}  // namespace

void add_replay(const Report& report, bool details, Document& document) {
  const ReplaySections sections(*report.replay, details);
  document.push_back(sections.kernels());
  if (details) document.insert(document.end(), {sections.by_op(), sections.by_device()});
  if (details || report.replay->kernels.empty()) document.push_back(sections.skipped());
}

}  // namespace graphplace::report
