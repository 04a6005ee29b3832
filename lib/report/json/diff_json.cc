#include "report/json/json_output.h"

namespace graphplace::report {
namespace {

using diff::PlacementSnapshot;

class DiffJson {
 public:
  DiffJson(const diff::Diff& diff, JsonWriter& json) : diff_(diff), json_(json) {
    for (const DeviceSpec& device : diff.devices) names_.push_back(device.to_string());
  }

  void write() {
    write_side("old", diff_.before);
    write_side("new", diff_.after);
    json_.field("passed", !diff_.fails());
    write_objects(
        json_, "causes", diff_.causes, [&](const diff::Cause& cause) { write_cause(cause); },
        JsonWriter::Layout::tall);
    write_moved();
    write_names("added", diff_.after, diff_.added);
    write_names("removed", diff_.before, diff_.removed);
    write_objects(json_, "renamed", diff_.renamed, [&](const diff::Pair& node) {
      json_.field("from", diff_.before.names[node.before]);
      json_.field("to", diff_.after.names[node.after]);
    });
    write_objects(json_, "op_changed", diff_.other_op, [&](const diff::Pair& node) {
      json_.field("name", diff_.after.names[node.after]);
      json_.field("from", diff_.before.op(node.before));
      json_.field("to", diff_.after.op(node.after));
    });
    write_objects(json_, "variables_changed", diff_.variables,
                  [&](const diff::VariableChange& change) { write_variable(change); });
    write_objects(json_, "memory", diff_.memory, [&](const diff::SizeChange& change) {
      json_.field("device", device(change.device));
      write_sizes(change);
      json_.field("capacity_bytes", change.capacity);
      json_.field("usable_bytes", change.usable);
      json_.field("before_per_example", change.bytes_per_example[0]);
      json_.field("after_per_example", change.bytes_per_example[1]);
    });
    write_objects(json_, "transfers", diff_.traffic, [&](const diff::SizeChange& change) {
      json_.field("from", device(change.device));
      json_.field("to", device(change.to));
      write_sizes(change);
    });
    json_.key("step_seconds").begin_object(JsonWriter::Layout::one_line);
    json_.field("before", diff_.before.step_seconds);
    json_.field("after", diff_.after.step_seconds);
    json_.end();
    write_findings("findings", diff_.findings, json_);
  }

 private:
  std::optional<std::string_view> device(DeviceId id) const {
    return unless_empty(id == kNoDevice ? std::string_view() : names_[id]);
  }

  void write_side(std::string_view key, const PlacementSnapshot& side) {
    json_.key(key).begin_object(JsonWriter::Layout::one_line);
    json_.field("file", side.file);
    json_.field("kind",
                std::array{"graph", "report", "log", "nothing"}[static_cast<size_t>(side.kind)]);
    json_.field("node_count", side.size());
    json_.field("plan", unless_empty(side.plan_file));
    json_.field("tensorflow", unless_empty(side.release));
    json_.field("soft", side.soft);
    json_.field("step", unless_empty(side.memory ? std::string_view(side.memory->step) : ""));
    json_.field("step_seconds", side.step_seconds);
    json_.key("cluster").begin_list();
    for (const DeviceSpec& each : side.devices) json_.value(each.to_string());
    json_.end();
    json_.end();
  }

  void write_bytes(const Size& size) {
    json_.field("bytes", size.most);
    json_.field("known_bytes", size.least);
  }

  void write_cause(const diff::Cause& cause) {
    json_.field("code", cause.code);
    json_.field("message", cause.text);
    json_.field("note", unless_empty(cause.aside));
    json_.field("place", unless_empty(cause.place));
    json_.key("rule").literal(cause.rule.empty() ? "null" : cause.rule);
    json_.field("node_count", cause.moved.size());
    write_bytes(cause.bytes);
    write_objects(json_, "scopes", cause.folds, [&](const diff::Fold& fold) {
      json_.field("scope", fold.label);
      json_.field("from", device(fold.from));
      json_.field("to", device(fold.to));
      json_.field("node_count", fold.nodes);
      write_bytes(fold.bytes);
    });
  }

  void write_moved() {
    json_.key("moved").begin_list();
    for (size_t cause = 0; cause < diff_.causes.size(); ++cause) {
      for (const diff::Pair& node : diff_.causes[cause].moved) {
        json_.begin_object(JsonWriter::Layout::one_line);
        json_.field("name", diff_.after.names[node.after]);
        json_.field("from", device(diff_.device_before(node.before)));
        json_.field("to", device(diff_.device_after(node.after)));
        json_.field("bytes", diff_.bytes(node).most);
        json_.field("cause", cause);
        json_.end();
      }
    }
    json_.end();
  }

  void write_names(std::string_view key, const PlacementSnapshot& side,
                   const std::vector<NodeId>& nodes) {
    json_.key(key).begin_list();
    for (const NodeId node : nodes) json_.value(side.names[node]);
    json_.end();
  }

  void write_variable(const diff::VariableChange& change) {
    json_.field("name", diff_.name_of(change));
    std::vector<std::string_view> changes;
    for (const auto& [applies, word] : {std::pair(change.before == nullptr, "added"),
                                        {change.after == nullptr, "removed"},
                                        {change.key, "key"},
                                        {change.shape, "shape"},
                                        {change.dtype, "dtype"}}) {
      if (applies) changes.emplace_back(word);
    }
    json_.field("changes", changes);
    json_.field("restores", change.restores);
    write_entry("before", diff_.before, change.before);
    write_entry("after", diff_.after, change.after);
  }

  void write_entry(std::string_view key, const PlacementSnapshot& side,
                   const CheckpointEntry* entry) {
    if (entry == nullptr) return json_.field(key, std::nullopt);
    json_.key(key).begin_object();
    write_checkpoint_entry(side.names[entry->node], *entry, json_);
    json_.end();
  }

  void write_sizes(const diff::SizeChange& change) {
    const std::optional<Size>&before = change.before, &after = change.after;
    json_.field("before", before ? std::optional(before->least) : std::nullopt);
    json_.field("after", after ? std::optional(after->least) : std::nullopt);
    json_.field("change", change.change());
    json_.field("before_at_most", before ? before->most : std::nullopt);
    json_.field("after_at_most", after ? after->most : std::nullopt);
  }

  const diff::Diff& diff_;
  JsonWriter& json_;
  std::vector<std::string> names_;
};

}  // namespace

void write_diff(const diff::Diff& diff, JsonWriter& json) { DiffJson(diff, json).write(); }

}  // namespace graphplace::report
