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
  if (diff.after.kind == diff::PlacementSnapshot::Kind::nothing)
    return "Diff of " + name(diff.before);
  if (name(diff.before) == name(diff.after) ||
      diff.before.kind == diff::PlacementSnapshot::Kind::nothing)
    return "Diff of " + name(diff.after);
  return fmt::format("Diff of {} and {}", name(diff.before), name(diff.after));
}

Figure largest_change(std::string_view label, const diff::Diff& diff,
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

Banner banner_of(const diff::Diff& diff, const Section& sides) {
  Banner banner{title_of(diff)};
  for (const auto& line : sides.blocks) banner.context.push_back(std::get<std::string>(line));
  banner.tone = diff.fails()            ? Item::Tone::bad
                : diff.findings.empty() ? Item::Tone::good
                                        : Item::Tone::caution;
  banner.verdict = diff_verdict(diff);
  if (!diff.is_narrowed && !diff.findings.empty())
    banner.verdict.insert(0, diff.fails() ? "Fails: " : "Passes: ");
  banner.figures = {{"Moved, placed or unplaced", counted(diff.moved_count(), "node"),
                     diff.causes.empty() ? "" : "from " + counted(diff.causes.size(), "cause")},
                    {"Added / removed",
                     format_count(diff.added.size()) + " / " + format_count(diff.removed.size()),
                     counted(diff.variables.size(), "variable") + " changed"},
                    largest_change("Peak memory", diff, diff.memory),
                    largest_change("Traffic", diff, diff.traffic)};
  if (diff.before.step_seconds || diff.after.step_seconds) {
    const std::optional<double>& after = diff.after.step_seconds;
    banner.figures.push_back({"Estimated step", after ? format_seconds(*after) : "Unknown",
                              diff.before.step_seconds == after ? "no change" : time_change(diff)});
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

}  // namespace

std::string add_diff_page(const Report& report, Html& html) {
  const diff::Diff& diff = *report.diff;
  // As with --all, since the page has its own limits.
  Document sections;
  add_diff({.diff = &diff, .list_nodes = true}, true, sections);
  const std::vector<Finding> findings = findings_of(report);
  const Banner banner = banner_of(diff, sections[0]);
  add_banner(banner, findings, html);
  add_findings(report, findings, html);

  const auto named = [&](std::string_view name) {
    const auto found = std::ranges::find(sections, name, &Section::title);
    return found == sections.end() ? Section() : *found;
  };
  add_list_panel("moves", "What moved, by cause", named("Moves"), html);
  add_list_panel("checkpoint", "Variables that changed", named("Checkpoint"), html);
  add_list_panel("nodes", "Added, removed and renamed", named("Nodes"), html);
  const auto add_sizes = [&](auto id, auto name, auto title, const auto& changes) {
    html.begin_panel(id, name, title);
    if (!diff.has_figures) {
      html.add_note("Not compared, as one side has no memory figures.");
    } else if (changes.empty()) {
      html.add_note("None on either side.");
    } else {
      html.add_view(fmt::format("{}-changes", id));
      html.add_folded({"The changes as a table", named(name).blocks});
    }
    html.end_panel();
  };
  add_sizes("memory", "Memory", "Peak memory, before and after", diff.memory);
  add_sizes("traffic", "Traffic", "Traffic, before and after", diff.traffic);
  html.begin_panel("map", "Map", "Name scopes of the new side, by device");
  html.add_view("map");
  html.end_panel();
  return banner.title;
}

}  // namespace graphplace::report
