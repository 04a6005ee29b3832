// What the charts, the map and the search of a diff are drawn from.
#include "base/text.h"
#include "report/json/json_output.h"
#include "report/page/page.h"

namespace graphplace::report {
namespace {

// The device of a node that only the other side has.
constexpr DeviceId kAbsent = -2;

void write_changes(std::string_view key, const std::vector<diff::SizeChange>& changes,
                   JsonWriter& json) {
  write_objects(json, key, changes, [&](const diff::SizeChange& change) {
    json.field("device", change.device);
    json.field("to", change.to);
    write_size("before", change.before, json);
    write_size("after", change.after, json);
    json.field("capacity", change.usable);
  });
}

void write_fates(const diff::Diff& diff, JsonWriter& json) {
  std::vector<DeviceId> before = transformed(diff.partners, [&](NodeId partner) {
    return partner == kNoNode ? kAbsent : diff.device_before(partner);
  });
  for (const NodeId node : diff.removed) before.push_back(diff.device_before(node));
  json.field("before", before);

  std::vector<int32_t> cause_of(before.size(), -1);
  std::vector<std::string> causes;
  for (const diff::Cause& cause : diff.causes) {
    for (const diff::Pair& node : cause.moved) cause_of[node.after] = causes.size();
    causes.push_back(printable(cause.text));
  }
  json.field("cause", cause_of);
  json.field("causes", causes);

  json.key("oldNames").begin_object();
  for (const diff::Pair& node : diff.renamed)
    json.field(std::to_string(node.after), printable(diff.before.names[node.before]));
  json.end();
}

}  // namespace

void write_diff_data(const Report& report, JsonWriter& json) {
  const diff::Diff& diff = *report.diff;
  const diff::PlacementSnapshot& after = diff.after;
  write_values(json, "devices", diff.short_names, printable);
  const auto row_of = [&](NodeId node) -> NodeRow {
    if (node < after.size()) return {after.names[node], after.op(node), diff.device_after(node)};
    const NodeId removed = diff.removed[node - after.size()];
    return {diff.before.names[removed], diff.before.op(removed), kAbsent};
  };
  write_nodes("nodes", after.size() + static_cast<NodeId>(diff.removed.size()), row_of, json);
  if (after.source) {
    const PlacerInput& input = after.source->input;
    write_answers({.model = &input.typed.model(),
                   .requests = &input.requests,
                   .placer = &input,
                   .placement = &after.source->placement,
                   .explain_arguments = report.explain_arguments},
                  json);
  }
  json.key("diff").begin_object();
  json.field("isOfNewModel", diff.is_of_new_model());
  write_fates(diff, json);
  write_changes("memory", diff.memory, json);
  write_changes("traffic", diff.traffic, json);
  json.end();
}

}  // namespace graphplace::report
