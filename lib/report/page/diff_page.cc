// The static part of a diff's page.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "analysis/diff/gate.h"
#include "base/quantities.h"
#include "report/page/page.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

using Figure = Banner::Figure;

constexpr size_t kMostBlocks = 400, kMostRowsOfAll = 2000, kMostDetails = 20;

std::string title_of(const diff::Diff& diff) {
  const auto name = [](const diff::PlacementSnapshot& side) {
    return std::filesystem::path(side.file).filename().string();
  };
  if (diff.is_of_new_model()) return "New model " + name(diff.after);
  if (diff.after.kind == diff::PlacementSnapshot::Kind::nothing)
    return "Diff of " + name(diff.before);
  if (name(diff.before) == name(diff.after)) return "Diff of " + name(diff.after);
  return fmt::format("Diff of {} and {}", name(diff.before), name(diff.after));
}

Figure largest_change(const char* label, const diff::Diff& diff,
                      const std::vector<diff::SizeChange>& changes) {
  if (!diff.has_figures) return {label, "Unknown", "one side has no memory figures"};
  const auto largest = std::ranges::max_element(changes, {}, magnitude);
  if (largest == changes.end() || magnitude(*largest) == 0) {
    const bool is_sure = std::ranges::all_of(changes, is_exact);
    return {label, "No change", is_sure ? "" : "in the sizes that are known"};
  }
  return {label, diff::format_change(largest->change().value_or(0)),
          fmt::format("largest {}change: {}", is_exact(*largest) ? "" : "known ",
                      diff.short_name(*largest))};
}

Figure overview_figure(const diff::Diff& diff, const OverviewRow& row) {
  const auto known = [](const std::string& cell) { return cell == "-" ? "unknown" : cell; };
  std::string note;
  if (!diff.is_of_new_model()) {
    note = row.before == row.after && row.change.empty() ? "no change"
           : row.change.empty()                          ? "before: " + known(row.before)
                                : fmt::format("{}, from {}", row.change, row.before);
  }
  return {row.title, known(row.after), note};
}

Figure layers_figure(const diff::Diff& diff) {
  const diff::LayerChanges& layers = diff.layers;
  if (!diff.before.overview.layers || !diff.after.overview.layers)
    return {"Layers", "Unknown", "one side does not list them"};
  if (diff.is_of_new_model()) return {"Layers", format_count(layers.added.size()), ""};
  if (layers.added.empty() && layers.removed.empty() && layers.changed.empty())
    return {"Layers", "No change", "none added or removed"};
  return {"Layers added / removed",
          fmt::format("{} / {}", format_count(layers.added.size()),
                      format_count(layers.removed.size())),
          format_count(layers.changed.size()) + " changed"};
}

Banner diff_banner(const Report& report) {
  const diff::Diff& diff = *report.diff;
  Banner banner{title_of(diff)};
  for (const auto& line : sides_section(diff).blocks)
    banner.context.push_back(std::get<std::string>(line));
  if (diff.is_of_new_model()) banner.context.erase(banner.context.begin());
  if (report.new_side != nullptr) {
    if (std::string line = trace_line(*report.new_side); !line.empty())
      banner.context.push_back(std::move(line));
    add_facts(*report.new_side, banner);
  }
  banner.tone = diff.fails()                                      ? Item::Tone::bad
                : diff.findings.empty() || diff.is_of_new_model() ? Item::Tone::good
                                                                  : Item::Tone::caution;
  banner.verdict = diff_verdict(diff);
  if (!diff.is_narrowed && !diff.findings.empty() && !diff.is_of_new_model())
    banner.verdict.insert(0, diff.fails() ? "Fails: " : "Passes: ");
  for (const OverviewRow& row : overview_rows(diff))
    banner.figures.push_back(overview_figure(diff, row));
  banner.figures.push_back(layers_figure(diff));
  if (!diff.is_of_new_model()) {
    banner.figures.insert(
        banner.figures.end(),
        {largest_change("Peak memory", diff, diff.memory),
         largest_change("Traffic", diff, diff.traffic),
         {"Moved, placed or unplaced", counted(diff.moved_count(), "node"),
          diff.causes.empty() ? "" : "from " + counted(diff.causes.size(), "cause")}});
  } else if (report.new_side != nullptr) {
    add_device_figures(*report.new_side, banner);
  }
  if (diff.before.step_seconds || diff.after.step_seconds) {
    const std::optional<double>& after = diff.after.step_seconds;
    banner.figures.push_back({"Estimated step", after ? format_seconds(*after) : "Unknown",
                              diff.is_of_new_model()              ? ""
                              : diff.before.step_seconds == after ? "no change"
                                                                  : time_change(diff)});
  }
  return banner;
}

void shorten_lists(Section& section) {
  const size_t most_rows = kMostRowsOfAll / section.blocks.size();
  for (auto& block : section.blocks) {
    if (auto* table = std::get_if<Table>(&block);
        table != nullptr && table->rows.size() > most_rows) {
      table->unlisted_rows += table->rows.size() - most_rows;
      table->rows.resize(most_rows);
    }
    if (auto* item = std::get_if<Item>(&block);
        item != nullptr && item->details.size() > kMostDetails) {
      const size_t rest = item->details.size() - kMostDetails;
      item->details.resize(kMostDetails);
      item->details.push_back(unlisted_note(rest));
    }
  }
}

// Nothing if the section is empty.
void add_list_panel(std::string_view id, std::string_view title, Section section, Html& html) {
  if (section.blocks.empty()) return;
  const bool is_cut = section.blocks.size() > kMostBlocks;
  if (is_cut) section.blocks.resize(kMostBlocks);
  shorten_lists(section);
  html.begin_panel(id, section.title, title);
  html.add_blocks(section);
  if (is_cut) html.add_note("report.json lists the rest.");
  html.end_panel();
}

void add_changed_layers(const Report& report, Html& html) {
  const diff::Diff& diff = *report.diff;
  // The graph and the table list a new model's.
  Section changes = diff.is_of_new_model() && report.new_side != nullptr
                        ? Section()
                        : changed_layers(diff, SIZE_MAX);
  if (changes.blocks.empty() && report.new_side == nullptr) return;
  html.begin_panel("layers", "Layers",
                   diff.is_of_new_model() ? "The graph by layers" : "The layers of the new side");
  if (!changes.blocks.empty()) shorten_lists(changes);
  html.add_markup("<div class=\"beside\">");
  html.add_blocks(changes);
  html.add_markup("</div>");
  if (report.new_side != nullptr) add_layer_views(*report.new_side, html);
  html.end_panel();
}

}  // namespace

std::string add_diff_page(const Report& report, Html& html) {
  const diff::Diff& diff = *report.diff;
  std::vector<Finding> findings = findings_of(report);
  // Its notes only say that each node and variable is new.
  if (diff.is_of_new_model())
    std::erase_if(findings, [](const Finding& each) { return each.severity == Severity::note; });
  const Banner banner = diff_banner(report);
  add_banner(banner, findings, html);
  add_changed_layers(report, html);
  add_findings(report, findings, html);

  // In full, since the page has its own limits.
  add_list_panel("moves", "What moved, by cause", moved_nodes(diff, SIZE_MAX, SIZE_MAX), html);
  if (!diff.is_of_new_model()) {
    add_list_panel("checkpoint", "Variables that changed", changed_variables(diff), html);
    add_list_panel("nodes", "Added, removed and renamed", changed_nodes(diff, SIZE_MAX), html);
  }
  const auto add_sizes = [&](auto id, auto name, const std::string& title, const auto& changes,
                             const Section& table) {
    html.begin_panel(id, name, title + (diff.is_of_new_model() ? "" : ", before and after"));
    if (!diff.has_figures) {
      html.add_note("Not compared, as one side has no memory figures.");
    } else if (changes.empty()) {
      html.add_note(diff.is_of_new_model() ? "None." : "None on either side.");
    } else {
      html.add_view(fmt::format("{}-changes", id));
      html.add_folded({"The changes as a table", table.blocks});
    }
    html.end_panel();
  };
  add_sizes("memory", "Memory", "Peak memory", diff.memory, changed_memory(diff, SIZE_MAX));
  add_sizes("traffic", "Traffic", "Traffic", diff.traffic, changed_traffic(diff, SIZE_MAX));
  html.begin_panel("map", "Map", "Name scopes of the new side, by device");
  html.add_view("map");
  html.end_panel();
  return banner.title;
}

}  // namespace graphplace::report
