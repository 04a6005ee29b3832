// The `diff` command, as text.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/diff/gate.h"
#include "base/quantities.h"
#include "base/text.h"
#include "report/text/sections.h"

namespace graphplace::report {
namespace {

using diff::Diff;
using diff::PlacementSnapshot;

std::string counted_nodes(size_t count) { return counted(static_cast<int64_t>(count), "node"); }

std::string side_line(const char* title, const PlacementSnapshot& side) {
  if (side.kind == PlacementSnapshot::Kind::nothing) return fmt::format("{}: nothing", title);
  std::vector<std::string> parts = {counted_nodes(side.nodes.size())};
  if (side.kind != PlacementSnapshot::Kind::graph)
    parts[0] =
        (side.kind == PlacementSnapshot::Kind::log ? "a log of " : "a saved report of ") + parts[0];
  if (!side.plan_file.empty()) parts.push_back("plan " + side.plan_file);
  if (!side.release.empty())
    parts.push_back(fmt::format("{} {}", side.framework.name(), side.release));
  if (side.soft == true) parts.emplace_back("soft");
  return fmt::format("{}: {}, {} ({})", title, side.file, joined(parts),
                     describe_jobs(diff::jobs_of(side)));
}

class DiffWriter {
 public:
  DiffWriter(const Diff& diff, size_t entries, size_t rows)
      : diff_(diff), entries_(entries), rows_(rows) {}

  Section moves() const {
    Section section{"Moves"};
    for (size_t i = 0; i < std::min(diff_.causes.size(), entries_); ++i) {
      const diff::Cause& cause = diff_.causes[i];
      Item item{cause.code == "unplaced" ? Item::Tone::bad : Item::Tone::caution, "~",
                fmt::format("{} {}{}: {}", counted_nodes(cause.moved.size()), verb_for(cause),
                            size_note(cause.bytes), cause.text)};
      if (!cause.rule.empty()) item.details.push_back(clipped(cause.rule, 200));
      if (!cause.aside.empty()) item.details.push_back(cause.aside);
      section.blocks.emplace_back(std::move(item));
      section.blocks.emplace_back(fold_table(cause.folds, true, true));
    }
    if (diff_.causes.size() > entries_) {
      section.blocks.emplace_back(counted(diff_.causes.size() - entries_, "more cause") +
                                  "; --all lists them.");
    }
    return section;
  }

  Section nodes() const {
    Section section{"Nodes"};
    if (!diff_.added.empty()) {
      section.blocks.emplace_back(
          Item{Item::Tone::good, "+", counted_nodes(diff_.added.size()) + " added"});
      section.blocks.emplace_back(fold_table(diff_.added_folds, false, true));
    }
    if (!diff_.removed.empty()) {
      section.blocks.emplace_back(
          Item{Item::Tone::bad, "-", counted_nodes(diff_.removed.size()) + " removed"});
      section.blocks.emplace_back(fold_table(diff_.removed_folds, true, false));
    }
    add_pairs(diff_.other_op, "with another op", section, [&](const diff::Pair& node) {
      return fmt::format("{}: {} -> {}", diff_.after.names[node.after],
                         diff_.before.op(node.before), diff_.after.op(node.after));
    });
    add_pairs(diff_.renamed, "only renamed", section, [&](const diff::Pair& node) {
      return fmt::format("{} -> {}", diff_.before.names[node.before],
                         diff_.after.names[node.after]);
    });
    return section;
  }

  // Never cut short, as each can break a restore.
  Section variables() const {
    Section section{"Checkpoint"};
    for (const diff::VariableChange& change : diff_.variables)
      section.blocks.emplace_back(
          Item{change.restores ? Item::Tone::quiet : Item::Tone::bad, "!", diff_.describe(change)});
    return section;
  }

  Section sizes(std::string title, std::string_view column,
                std::vector<diff::SizeChange> changes) const {
    std::erase_if(changes, [](const auto& each) { return each.change().value_or(0) == 0; });
    if (changes.empty()) return {};
    const auto magnitude = [](const auto& each) { return std::abs(each.change().value_or(0)); };
    std::ranges::stable_sort(
        changes, [&](const auto& a, const auto& b) { return magnitude(a) > magnitude(b); });
    const bool has_budget =
        std::ranges::any_of(changes, [](const auto& each) { return each.capacity.has_value(); });
    Table table{.titles = {column, ">Before", ">After", ">Change"}, .terminal_rows = rows_};
    if (has_budget) table.titles.emplace_back(">Usable");
    for (const diff::SizeChange& each : changes) {
      const Size before = each.before.value_or(Size()), after = each.after.value_or(Size());
      table.rows.push_back({diff_.short_name(each), amount(before, bytes_cell),
                            amount(after, bytes_cell),
                            diff::format_change(after.least - before.least) +
                                (before.is_exact() && after.is_exact() ? "" : "?")});
      if (has_budget) table.rows.back().push_back(bytes_cell(each.usable.value_or(0)));
    }
    return {std::move(title), {std::move(table)}};
  }

 private:
  static const char* verb_for(const diff::Cause& cause) {
    if (cause.code == "unplaced") return "can no longer be placed";
    if (cause.code == "placed") return "can now be placed";
    return cause.moved.size() == 1 ? "moves" : "move";
  }

  static std::string size_note(const Size& bytes) {
    if (bytes.least == 0) return {};
    return fmt::format(" ({}{})", bytes.is_exact() ? "" : "at least ", format_bytes(bytes.least));
  }

  Table fold_table(const std::vector<diff::Fold>& folds, bool has_from, bool has_to) const {
    Table table{.titles = {has_from ? "From" : "On", ">Nodes", ">Size", "Name scope"},
                .terminal_rows = rows_};
    if (has_from && has_to) table.titles.insert(table.titles.begin() + 1, "To");
    for (const diff::Fold& fold : folds) {
      std::vector<std::string>& row = table.rows.emplace_back();
      if (has_from) row.push_back(diff_.short_name(fold.from));
      if (has_to) row.push_back(diff_.short_name(fold.to));
      row.insert(row.end(), {format_count(fold.nodes), amount(fold.bytes, bytes_cell), fold.label});
    }
    return table;
  }

  template <class Word>
  void add_pairs(const std::vector<diff::Pair>& pairs, const char* fate, Section& section,
                 Word word) const {
    if (pairs.empty()) return;
    const size_t shown = std::min(pairs.size(), rows_ == SIZE_MAX ? rows_ : 2);
    Item item{Item::Tone::quiet, "=",
              fmt::format("{} {}{}", counted_nodes(pairs.size()), fate,
                          shown < pairs.size() ? ", such as" : "")};
    for (size_t i = 0; i < shown; ++i) item.details.push_back(word(pairs[i]));
    section.blocks.emplace_back(std::move(item));
  }

  const Diff& diff_;
  size_t entries_, rows_;
};

bool is_partial(const std::vector<diff::SizeChange>& changes) {
  return std::ranges::any_of(changes, [](const diff::SizeChange& each) {
    return each.change().value_or(0) != 0 &&
           !(each.before.value().is_exact() && each.after.value().is_exact());
  });
}

// The findings that no section shows.
Section failure_section(const Diff& diff) {
  Section section;
  for (const Finding& finding : diff.findings) {
    if (!is_one_of(finding.rule, diff::kUnlistedRules)) continue;
    section.blocks.emplace_back(
        Item{finding.severity == Severity::error ? Item::Tone::bad : Item::Tone::quiet,
             fmt::format("{}:", severity_name(finding.severity)),
             fmt::format("{} [{}]", finding.message, finding.rule),
             {"fix: " + clipped(finding.fix, 400)}});
  }
  if (is_partial(diff.memory) || is_partial(diff.traffic))
    section.blocks.emplace_back("A + or a ? marks a figure that leaves out unknown sizes.");
  return section;
}

}  // namespace

std::string time_change(const Diff& diff) {
  const std::optional<double>&before = diff.before.step_seconds, &after = diff.after.step_seconds;
  const auto words = [](const std::optional<double>& seconds) {
    return seconds ? format_seconds(*seconds) : "unknown";
  };
  if (words(before) == words(after)) return words(after);
  return fmt::format(
      "{} -> {}{}", words(before), words(after),
      before > 0 && after ? fmt::format(" ({:+.1f}%)", 100 * (*after / *before - 1)) : "");
}

std::string diff_verdict(const Diff& diff) {
  std::vector<std::string> parts;
  const auto add = [&](size_t count, const char* fate) {
    if (count > 0) parts.push_back(fmt::format("{} {}", format_count(count), fate));
  };
  const int64_t unplaced = diff.moved_count("unplaced"), placed = diff.moved_count("placed");
  add(diff.moved_count() - unplaced - placed, "moved");
  add(unplaced, "no longer placed");
  add(placed, "now placed");
  add(diff.added.size(), "added");
  add(diff.removed.size(), "removed");
  add(diff.other_op.size(), "with another op");
  add(diff.renamed.size(), "renamed");
  add(diff.variables.size(), diff.variables.size() == 1 ? "variable changed" : "variables changed");
  std::vector<std::string> failing;
  for (const Finding& finding : diff.findings) {
    if (finding.severity == Severity::error && std::ranges::count(failing, finding.rule) == 0)
      failing.push_back(finding.rule);
  }
  if (diff.findings.empty())
    return diff.has_figures ? "No differences." : "No differences; memory was not compared.";
  const std::string counts = parts.empty() ? "No node changed" : joined(parts);
  if (!diff.is_narrowed) return counts + ".";
  return fmt::format("{}. {}.", counts,
                     failing.empty() ? "Passes --fail-on" : "Fails on " + listed(failing, 6));
}

void add_diff(const Report& report, bool is_roomy, Document& document) {
  const Diff& diff = *report.diff;
  const DiffWriter writer = report.list_nodes ? DiffWriter(diff, SIZE_MAX, SIZE_MAX)
                            : is_roomy        ? DiffWriter(diff, 100, 10)
                                              : DiffWriter(diff, 8, 4);
  document.insert(
      document.end(),
      {Section{"", {side_line("Old", diff.before), side_line("New", diff.after)}}, writer.moves(),
       writer.nodes(), writer.variables(), writer.sizes("Memory", "Peak memory", diff.memory),
       writer.sizes("Traffic", "Sent each step", diff.traffic), failure_section(diff)});
  if (diff.before.step_seconds || diff.after.step_seconds)
    document.back().blocks.emplace_back(fmt::format("Estimated step: {}.", time_change(diff)));
  if (!is_roomy) document.back().blocks.emplace_back(diff_verdict(diff));
}

}  // namespace graphplace::report
