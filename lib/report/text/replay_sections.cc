#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/quantities.h"
#include "base/text.h"
#include "replay/common/conventions.h"
#include "replay/replay.h"
#include "replay/selection.h"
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
  for (const auto& [element, rate] : roofline.flops)
    parts.push_back(fmt::format("{} GFLOP/s in {}", giga(rate), replay::name_of(element)));
  for (const auto& [rate, what] :
       {std::pair(roofline.read_bytes, "reading"), std::pair(roofline.write_bytes, "writing"),
        std::pair(roofline.copy_bytes, "copying"),
        std::pair(roofline.upload_bytes, "from the host"),
        std::pair(roofline.download_bytes, "to the host")}) {
    if (rate) parts.push_back(fmt::format("{} GB/s {}", giga(rate), what));
  }
  return joined(parts);
}

Table kernel_table(const Replay& run, const replay::Totals& totals, bool details) {
  const auto rank = [](const Workload* w) {
    return w->is_verified() ? w->step_seconds() : INFINITY;
  };
  Table table{.terminal_rows = run.top == SIZE_MAX ? 2 * kTerminalRows : run.top};
  for (const Workload* workload : largest_first(pointers_to(run.kernels), rank)) {
    std::vector<std::string>& row = table.rows.emplace_back();
    const auto add = [&](std::string_view title, std::string_view cell) {
      if (table.rows.size() == 1) table.titles.push_back(title);
      row.emplace_back(cell);
    };
    const auto if_timed = [&](const std::string& text) {
      return workload->is_verified() ? text : "-";
    };
    const replay::Timing& timing = workload->measurement.timing;
    add("Op", workload->op);
    add("Size", size_cell(*workload));
    if (run.processors.size() > 1) add("On", run.processor(*workload).backend);
    add(">Calls", format_count(workload->calls) + (workload->has_known_calls ? "" : "+"));
    add(">Per call", workload->is_verified() ? format_seconds(timing.median_seconds) : "WRONG");
    if (run.baseline != nullptr) {
      const double before = workload->baseline_seconds.value_or(0);
      add(">Change",
          before > 0 ? fmt::format("{:+.0f}%", 100 * (timing.median_seconds / before - 1)) : "-");
    }
    if (details) {
      add(">Spread", if_timed(percent(timing.spread)));
      add("Samples", if_timed(fmt::format("{:>3} {}", timing.samples, stop_name(timing.stop))));
    }
    add(">Share", if_timed(percent(totals.share_of_step(workload->step_seconds()), 1)));
    const replay::Rates rates = replay::rates_of(run, *workload);
    add(">GFLOP/s", giga(rates.flops_per_second));
    add(">GB/s", giga(rates.bytes_per_second));
    add(">Roof", percent(rates.roofline_share));
    if (details) add("Limit", rates.limit.empty() ? "-" : rates.limit);
  }
  return table;
}

std::string coverage_line(const Replay& run, const replay::Totals& totals) {
  const size_t verified = std::ranges::count_if(run.kernels, &Workload::is_verified);
  const size_t wrong = run.kernels.size() - verified;
  // Only all of it is 100%.
  const double share = std::floor(1000 * run.known_share.value_or(0)) / 1000;
  return fmt::format(
      "{} verified{}. That is {} of each step, and {} of its estimated cost{}.",
      counted(verified, "kernel"), wrong > 0 ? fmt::format(", {} wrong", wrong) : "",
      format_seconds(totals.seconds), percent(run.skipped.empty() ? 1 : std::min(share, 0.999), 1),
      run.unknown_nodes > 0 ? ", without " + counted(run.unknown_nodes, "node") + " of unknown cost"
                            : "");
}

void add_timing_notes(const Replay& run, Section& section) {
  const auto count = [&](auto test) { return std::ranges::count_if(run.kernels, test); };
  const int64_t converted = count([](const Workload& w) { return w.measurement.converts_layout; });
  section.add(fmt::format("Medians with cold caches. {}",
                          converted > 0 ? fmt::format("Layout conversion is not counted ({}).",
                                                      counted(converted, "kernel"))
                                        : "No kernel needed a layout conversion."));
  if (count([](const Workload& w) { return w.measurement.operations_saved > 0; }) > 0)
    section.add("Winograd convolutions skip operations that GFLOP/s counts and Roof does not.");
  if (count([](const Workload& w) { return !w.has_known_calls; }) > 0)
    section.add("+ marks a loop of unknown length; --iterations gives it one.");
}

Section kernel_section(const Replay& run, const replay::Totals& totals, bool details) {
  Section section{"Kernels"};
  std::string start = fmt::format("Kernels of '{}' on", run.step->name);
  for (const replay::Processor& each : run.processors) {
    section.add(
        fmt::format("{} {} ({})", std::exchange(start, "and on"), each.backend, each.hardware));
    const std::string roofline = roofline_text(each.roofline);
    if (details && !roofline.empty()) section.add("Roofline: " + roofline);
  }
  if (run.kernels.empty()) {
    section.add("None could be replayed.");
  } else {
    section.add(kernel_table(run, totals, details));
    section.add(coverage_line(run, totals));
    if (details) add_timing_notes(run, section);
  }
  if (!run.fallback_reason.empty())
    section.add(fmt::format("Fell back to the CPU: {}.", run.fallback_reason));
  return section;
}

void add_totals(const Replay& run, const replay::Totals& totals, Document& document) {
  if (totals.by_op.empty()) return;
  const auto add = [&](Table& table, std::vector<std::string> row, const replay::Total& total) {
    row.insert(row.end(), {format_count(total.calls), format_seconds(total.seconds),
                           percent(totals.share_of_step(total.seconds), 1)});
    table.rows.push_back(std::move(row));
  };
  Table ops{.titles = {"Op", ">Calls", ">Time", ">Share"}, .terminal_rows = kTerminalRows};
  for (const replay::Total& total : totals.by_op) add(ops, {std::string(total.op)}, total);
  Table devices{.titles = {"Placed on", "Ran on", ">Calls", ">Time", ">Share"},
                .terminal_rows = kTerminalRows};
  for (const replay::Total& total : totals.by_device) {
    const auto name = total.device == kNoDevice ? "(none)" : run.cluster->short_name(total.device);
    add(devices, {name, total.backend}, total);
  }
  document.insert(document.end(), {{"Time by op", {ops}}, {"Time by device", {devices}}});
}

Section skipped_section(const Replay& run) {
  if (run.skipped.empty()) return {};
  struct Row {
    size_t nodes = 0;
    std::vector<std::string> ops;
  };
  std::map<std::string, Row> by_reason;
  for (const replay::Skipped& entry : run.skipped) {
    by_reason[entry.reason].nodes += entry.nodes.size();
    by_reason[entry.reason].ops.emplace_back(entry.op);
  }
  Table table{.titles = {"Skipped because", ">Nodes", "Ops"}, .terminal_rows = kTerminalRows};
  for (const auto& [reason, row] : by_reason)
    table.rows.push_back({reason, format_count(row.nodes), listed(row.ops)});
  return {"Not replayed", {table}};
}

}  // namespace

void add_replay(const Report& report, bool details, Document& document) {
  const Replay& run = *report.replay;
  const replay::Totals totals(run);
  document.push_back(kernel_section(run, totals, details));
  if (details) add_totals(run, totals, document);
  if (details || run.kernels.empty()) document.push_back(skipped_section(run));
}

}  // namespace graphplace::report
