#include <fmt/core.h>

#include "analysis/diff/gate.h"
#include "base/text.h"
#include "report/lists.h"
#include "report/text/sections.h"

namespace graphplace::report {

namespace {

using LayerSize = diff::Overview::LayerSize;

std::string layer_words(const LayerSize& layer) {
  std::vector<std::string> facts = {layer.type};
  if (layer.parameters > 0) facts.push_back(counted(layer.parameters.value(), "parameter"));
  std::erase(facts, "");
  return facts.empty() ? layer.name : fmt::format("{} ({})", layer.name, joined(facts));
}

template <class Each, class Words>
void add_layer_item(Item::Tone tone, const char* label, const char* fate,
                    const std::vector<Each>& all, size_t rows, Words words, Section& section) {
  if (all.empty()) return;
  Item item{tone, label, counted(std::ssize(all), "layer") + " " + fate};
  for (const Each& each : at_most(rows, all)) item.details.push_back(words(each));
  if (item.details.size() < all.size()) item.text += ", such as";
  section.add(std::move(item));
}

std::string signed_bytes(int64_t bytes) {
  return (bytes < 0 ? "-" : "") + format_bytes(std::abs(bytes));
}

std::string signed_count(int64_t count) {
  return (count > 0 ? "+" : count < 0 ? "-" : "") + format_count(std::abs(count));
}

}  // namespace

std::vector<OverviewRow> overview_rows(const diff::Diff& diff) {
  const diff::Overview &before = diff.before.overview, &after = diff.after.overview;
  std::vector<OverviewRow> rows;
  const auto verdict = [](const diff::Overview& side) {
    return std::string(side.verdict ? verdict_words(*side.verdict) : "-");
  };
  if (before.verdict || after.verdict) rows.push_back({"Verdict", verdict(before), verdict(after)});
  const auto add = [&](const char* title, std::optional<int64_t> was, std::optional<int64_t> is,
                       auto format, auto format_change) {
    if (was.value_or(0) == 0 && is.value_or(0) == 0) return;
    rows.push_back(
        {title, was && !diff.is_of_new_model() ? format(*was) : "-", is ? format(*is) : "-",
         was && is && was != is && !diff.is_of_new_model() ? format_change(*is - *was) : ""});
  };
  add("Headroom", before.headroom_bytes, after.headroom_bytes, signed_bytes, diff::format_change);
  add("Parameters", before.parameters, after.parameters, format_count, signed_count);
  return rows;
}

Section overview_section(const diff::Diff& diff) {
  const std::vector<OverviewRow> rows = overview_rows(diff);
  if (rows.size() == 1 && rows[0].before == rows[0].after)
    return {"", {fmt::format("{}: {}, as before.", rows[0].title, rows[0].after)}};
  Table table{.titles = {"Model", ">Before", ">After", ">Change"}};
  for (const OverviewRow& row : rows)
    table.rows.push_back({row.title, row.before, row.after, row.change});
  return table.rows.empty() ? Section() : Section{"", {std::move(table)}};
}

Section changed_layers(const diff::Diff& diff, size_t rows) {
  Section section{"Layers"};
  const auto one = [](const LayerSize* layer) { return layer_words(*layer); };
  const auto both = [](const auto& pair) {
    return layer_words(*pair.first) + " -> " + layer_words(*pair.second);
  };
  add_layer_item(Item::Tone::good, "+", "added", diff.layers.added, rows, one, section);
  add_layer_item(Item::Tone::bad, "-", "removed", diff.layers.removed, rows, one, section);
  add_layer_item(Item::Tone::caution, "~", "changed", diff.layers.changed, rows, both, section);
  return section;
}

}  // namespace graphplace::report
