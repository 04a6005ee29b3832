#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/diff/snapshot.h"
#include "base/finding.h"

namespace graphplace::diff {

// The same node on both sides.
struct Pair {
  NodeId before, after;
};

// Nodes that lie under one name scope.
struct Fold {
  std::string label;  // "tower_1/conv/*", or the name of a single node.
  int64_t nodes = 0;
  Size bytes;
  DeviceId from = kNoDevice, to = kNoDevice;  // Of the diff's devices.
};

// One change, and the moves that follow from it.
struct Cause {
  std::string_view code;  // Stable; docs/reference/commands.md lists them.
  std::string text;       // "the colocation rule at plan.json:3: colocate[0] is new".
  std::string place;      // Of the plan's rule, if it is one.
  std::string_view rule;  // That rule, as JSON. It views the plan, as it may be long.
  std::string aside;      // Why some of its nodes end on a CPU, if the change alone does not say.
  // Set for a change to single nodes of the file. Many of one family are one edit to the model.
  std::string_view family;
  std::vector<Pair> moved;
  Size bytes;               // Of the variables and tensors that move.
  std::vector<Fold> folds;  // Largest first.
};

struct VariableChange {
  // Into the sides' variables. One is null if the variable was added or removed.
  const CheckpointEntry *before = nullptr, *after = nullptr;
  bool key = false, shape = false, dtype = false;
  bool restores = false;  // It is only sliced otherwise, which a restore allows.
};

// Of a device's peak, or of the bytes that go from one device to another. A device that a side does
// not use holds 0 there; a side without figures gives nothing.
struct SizeChange {
  DeviceId device = kNoDevice, to = kNoDevice;
  std::optional<Size> before, after;
  std::optional<int64_t> capacity, usable;  // On the new side.

  // Whether what is unknown in the two figures is the same, as far as its shapes are known.
  bool is_open_alike = false;
  bool has_other_open_shapes = false;                       // Those shapes certainly differ.
  std::array<std::optional<int64_t>, 2> bytes_per_example;  // Before and after, with an open batch.

  // Of the known parts.
  std::optional<int64_t> change() const {
    return before && after ? std::optional(after->least - before->least) : std::nullopt;
  }
};

struct Diff {
  const PlacementSnapshot &before, &after;

  // Those of both sides, in order.
  std::vector<DeviceSpec> devices;
  std::vector<std::string> short_names;
  std::vector<DeviceId> before_devices, after_devices;  // For each device of a side, its id here.

  std::vector<NodeId> partners;  // For each new node, the old one; kNoNode if there is none.
  std::vector<Cause> causes;     // Largest first.
  std::vector<NodeId> added, removed;
  std::vector<Pair> renamed, other_op;
  std::vector<Fold> added_folds, removed_folds;
  std::vector<VariableChange> variables;
  LayerChanges layers;
  std::vector<SizeChange> memory, traffic;
  bool has_figures = false;  // On both sides.

  // One for each entry above. Those that fail the gate are errors, and come first.
  std::vector<Finding> findings;
  bool is_narrowed = false;          // By --fail-on.
  std::vector<Diagnostic> warnings;  // What could not be compared.

  // kNoDevice if the node has none.
  DeviceId device_before(NodeId node) const { return device_in(before, before_devices, node); }
  DeviceId device_after(NodeId node) const { return device_in(after, after_devices, node); }
  std::string short_name(DeviceId device) const {
    return device == kNoDevice ? "(unplaced)" : short_names[device];
  }
  // "GPU:0", or "GPU:0 -> CPU:0".
  std::string short_name(const SizeChange& change) const {
    return short_name(change.device) +
           (change.to == kNoDevice ? "" : " -> " + short_name(change.to));
  }
  std::string_view name_of(const VariableChange& change) const {
    return change.after != nullptr ? after.names[change.after->node]
                                   : before.names[change.before->node];
  }
  std::string describe(const VariableChange& change) const;
  Size bytes(const Pair& node) const;
  // With `code`, only of the causes that have it.
  int64_t moved_count(std::string_view code = {}) const;
  bool is_of_new_model() const {
    return before.kind == PlacementSnapshot::Kind::nothing && after.kind != before.kind;
  }
  bool has_log() const { return before.is_log() || after.is_log(); }
  bool fails() const { return !findings.empty() && findings[0].severity == Severity::error; }

 private:
  static DeviceId device_in(const PlacementSnapshot& side, const std::vector<DeviceId>& ids,
                            NodeId node) {
    const DeviceId own = side.nodes[node].device;
    return own == kNoDevice ? own : ids[own];
  }
};

struct Gate;

// The result views both sides.
Diff compare(const PlacementSnapshot& before, const PlacementSnapshot& after, const Gate& gate);

}  // namespace graphplace::diff
