#include "diff/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/quantities.h"
#include "base/text.h"
#include "base/wire.h"
#include "diff/causes.h"
#include "diff/folds.h"
#include "diff/gate.h"
#include "diff/matching.h"

namespace graphplace::diff {
namespace {

// TensorFlow logs the body of a dataset's function when it first runs, under the bare names.
std::unordered_set<std::string_view> names_in_functions(const Side& side) {
  std::unordered_set<std::string_view> names;
  if (!side.source) return names;
  const FunctionLibrary& library = side.source->input.typed.model().functions;
  for (FunctionId function = 0; function < library.size(); ++function) {
    for (const std::string_view node : library.nodes(function))
      names.insert(wire::bytes_field(node, node_field::kName));
  }
  return names;
}

class Comparer {
 public:
  Comparer(const Side& before, const Side& after)
      : matching_(match_nodes(before, after)), diff_{before, after} {}

  Diff run(const Gate& gate) && {
    unite_devices();
    diff_.causes = find_causes(matching_, diff_);
    weigh_causes();
    list_unpaired(kOld, diff_.removed, diff_.removed_folds);
    list_unpaired(kNew, diff_.added, diff_.added_folds);
    list_renamed();
    compare_variables();
    compare_memory();
    diff_.partners = std::move(matching_.partners[kNew]);
    diff_.findings = gate.judge(diff_);
    diff_.is_narrowed = !gate.any && !gate.never;
    return std::move(diff_);
  }

 private:
  const Side& at(size_t side) const { return *matching_.sides[side]; }
  std::vector<DeviceId>& ids(size_t side) {
    return side == kOld ? diff_.before_devices : diff_.after_devices;
  }

  void unite_devices() {
    const auto precedes = [](const DeviceSpec& a, const DeviceSpec& b) {
      const auto order = [](const DeviceSpec& spec) {
        return std::tuple(spec.job(), spec[DeviceSpec::kReplica], spec[DeviceSpec::kTask],
                          spec.type(), spec[DeviceSpec::kIndex]);
      };
      return order(a) < order(b);
    };
    std::vector<DeviceSpec>& all = diff_.devices = at(kOld).devices;
    all.insert(all.end(), at(kNew).devices.begin(), at(kNew).devices.end());
    std::sort(all.begin(), all.end(), precedes);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    for (const size_t side : {kOld, kNew}) {
      for (const DeviceSpec& spec : at(side).devices)
        ids(side).push_back(std::lower_bound(all.begin(), all.end(), spec, precedes) - all.begin());
    }
    for (const DeviceSpec& spec : all)
      diff_.short_names.push_back(short_name(spec, all.front().host() == all.back().host()));
  }

  void weigh_causes() {
    for (Cause& cause : diff_.causes) {
      Folder folder;
      for (const Pair& node : cause.moved) {
        const Size bytes = diff_.bytes(node);
        cause.bytes += bytes;
        folder.add(at(kNew).names[node.after], bytes, diff_.device_before(node.before),
                   diff_.device_after(node.after));
      }
      cause.folds = folder.folds();
    }
    std::stable_sort(diff_.causes.begin(), diff_.causes.end(), [](const Cause& a, const Cause& b) {
      return std::pair(a.bytes.least, a.moved.size()) > std::pair(b.bytes.least, b.moved.size());
    });
  }

  // A log has the bodies of only some functions, and of others than are inlined here.
  bool is_beyond_a_log(size_t side, NodeId node) {
    if (!diff_.has_log()) return false;
    if (at(side).nodes[node].is_inlined) return true;
    if (at(side).kind != Side::Kind::log) return false;
    if (!in_functions_) in_functions_ = names_in_functions(at(1 - side));
    return in_functions_->contains(at(side).names[node]);
  }

  void list_unpaired(size_t side, std::vector<NodeId>& nodes, std::vector<Fold>& folds) {
    Folder folder;
    std::vector<std::string> uncompared;
    for (NodeId node = 0; node < at(side).size(); ++node) {
      if (matching_.partners[side][node] != kNoNode || at(side).nodes[node].is_helper) continue;
      if (is_beyond_a_log(side, node)) {
        uncompared.emplace_back(at(side).names[node]);
        continue;
      }
      nodes.push_back(node);
      folder.add(at(side).names[node], at(side).nodes[node].bytes,
                 side == kOld ? diff_.device_before(node) : kNoDevice,
                 side == kNew ? diff_.device_after(node) : kNoDevice);
    }
    folds = folder.folds();
    if (uncompared.empty()) return;
    diff_.warnings.push_back(
        {"functions_not_compared", uncompared,
         fmt::format("only {} has {} inside functions, such as '{}'", at(side).file,
                     counted(static_cast<int64_t>(uncompared.size()), "node"), uncompared[0]),
         "none is needed: a Session logs a call, and not its body, but a dataset's function when "
         "it first runs"});
  }

  void list_renamed() {
    const Side &before = at(kOld), &after = at(kNew);
    for (NodeId node = 0; node < after.size(); ++node) {
      const NodeId partner = matching_.partners[kNew][node];
      if (partner == kNoNode || after.nodes[node].is_helper || before.nodes[partner].is_helper)
        continue;
      const std::string_view was = before.names[partner], is = after.names[node];
      if (was != is && unnumbered(was) != unnumbered(is)) diff_.renamed.push_back({partner, node});
      // A log has the ops that lowering leaves, and not the file's.
      if (!diff_.has_log() && before.op(partner) != after.op(node))
        diff_.other_op.push_back({partner, node});
    }
  }

  // An old log names no ops, so it cannot say which of its nodes are variables.
  bool is_in_a_log(size_t side, const CheckpointEntry& entry) const {
    return diff_.has_log() && matching_.partners[side][entry.node] != kNoNode;
  }

  void compare_variables() {
    const bool knows_both = at(kOld).knows_checkpoint && at(kNew).knows_checkpoint;
    std::unordered_map<NodeId, const CheckpointEntry*> left;
    for (const CheckpointEntry& entry : at(kOld).variables) left[entry.node] = &entry;
    std::vector<VariableChange> all;
    for (const CheckpointEntry& entry : at(kNew).variables) {
      const auto found = left.extract(matching_.partners[kNew][entry.node]);
      if (!found && is_in_a_log(kNew, entry)) continue;
      all.push_back({found ? found.mapped() : nullptr, &entry});
    }
    // A restore goes by the key, whatever became of the node.
    std::multimap<std::string_view, const CheckpointEntry*> by_key;
    for (const CheckpointEntry& entry : at(kOld).variables) {
      if (knows_both && left.contains(entry.node) && !entry.key.empty())
        by_key.emplace(entry.key, &entry);
    }
    for (VariableChange& change : all) {
      const auto found = by_key.lower_bound(change.after->key);
      if (change.before == nullptr && found != by_key.end() && found->first == change.after->key) {
        change.before = by_key.extract(found).mapped();
        left.erase(change.before->node);
      }
      if (change.before != nullptr) mark_changes(change, knows_both);
      if (change.before == nullptr || change.key || change.shape || change.dtype)
        diff_.variables.push_back(change);
    }
    for (const CheckpointEntry& entry : at(kOld).variables) {
      if (left.contains(entry.node) && !is_in_a_log(kOld, entry))
        diff_.variables.push_back({.before = &entry});
    }
    if (!knows_both && !all.empty() && !at(kOld).variables.empty()) warn_of_checkpoint();
  }

  void mark_changes(VariableChange& change, bool knows_both) const {
    const CheckpointEntry &before = *change.before, &after = *change.after;
    // Without the keys, the names are the best guess at them.
    change.key = knows_both ? before.key != after.key
                            : at(kOld).names[before.node] != at(kNew).names[after.node];
    change.shape = knows_both && before.shape != after.shape;
    change.dtype = knows_both && before.dtype != after.dtype;
  }

  void warn_of_checkpoint() {
    const Side& side = at(at(kOld).knows_checkpoint ? kNew : kOld);
    if (side.kind != Side::Kind::report) return;
    diff_.warnings.push_back(
        {.code = "checkpoint_not_compared",
         .message = fmt::format("an earlier graphplace saved {}, so variables are compared by "
                                "name, and not by key, shape or dtype",
                                side.file),
         .fix = "save it again, or name its graph"});
  }

  // Whether a saved report's figures answer the question that the other side's do.
  bool are_figures_alike() {
    const auto &before = at(kOld).memory, &after = at(kNew).memory;
    if (!before || !after) return true;
    for (const size_t side : {kOld, kNew}) {
      if (at(side).kind != Side::Kind::report || at(1 - side).kind != Side::Kind::graph) continue;
      const Footprint &saved = side == kOld ? *before : *after,
                      &other = side == kOld ? *after : *before;
      const bool lacks_batch = saved.batch && !other.batch;
      if (!lacks_batch && saved.is_scaled == other.is_scaled) continue;
      diff_.warnings.push_back(
          {.code = "memory_not_compared",
           .message = fmt::format("{} was saved with other sizes, so memory is not compared",
                                  at(side).file),
           .fix = lacks_batch ? fmt::format("pass --batch {}", saved.batch.value_or(0))
                              : "pass the --replicate and --concurrency that it was saved with"});
      return false;
    }
    return true;
  }

  void compare_memory() {
    if (!are_figures_alike()) return;
    diff_.has_figures = at(kOld).memory && at(kNew).memory;
    std::map<DeviceId, SizeChange> memory;
    std::map<std::pair<DeviceId, DeviceId>, SizeChange> traffic;
    const auto unused = [&](size_t side) {
      return at(side).memory ? std::optional(Size()) : std::nullopt;
    };
    const auto figure = [&](auto& table, auto key, DeviceId device, DeviceId to) -> SizeChange& {
      return table.try_emplace(key, SizeChange{device, to, unused(kOld), unused(kNew)})
          .first->second;
    };
    for (const size_t side : {kOld, kNew}) {
      const auto& footprint = at(side).memory;
      if (!footprint) continue;
      const auto part = side == kOld ? &SizeChange::before : &SizeChange::after;
      for (const auto& [own, use] : footprint->devices) {
        const DeviceId device = ids(side)[own];
        SizeChange& change = figure(memory, device, device, kNoDevice);
        change.*part = use.peak;
        if (side == kNew) change.capacity = use.capacity;
      }
      for (const auto& [ends, bytes] : footprint->traffic) {
        const DeviceId from = ids(side)[ends.first], to = ids(side)[ends.second];
        figure(traffic, std::pair(from, to), from, to).*part = bytes;
      }
    }
    for (const auto& entry : memory) diff_.memory.push_back(entry.second);
    for (const auto& entry : traffic) diff_.traffic.push_back(entry.second);
  }

  Matching matching_;
  Diff diff_;
  std::optional<std::unordered_set<std::string_view>> in_functions_;
};

}  // namespace

int64_t Diff::moved_count() const {
  int64_t count = 0;
  for (const Cause& cause : causes) count += static_cast<int64_t>(cause.moved.size());
  return count;
}

Size Diff::bytes(const Pair& node) const {
  const bool is_sized_before = before.source && !after.source;
  return is_sized_before ? before.nodes[node.before].bytes : after.nodes[node.after].bytes;
}

std::string Diff::describe(const VariableChange& change) const {
  const auto whole = [](const Side& side, const CheckpointEntry& entry, const char* fate) {
    const std::string type =
        side.knows_checkpoint
            ? fmt::format(" ({} {})", dtype_name(entry.dtype), entry.shape.to_string())
            : "";
    return fmt::format("variable '{}'{} is {}", side.names[entry.node], type, fate);
  };
  if (change.before == nullptr) return whole(after, *change.after, "new");
  if (change.after == nullptr) return whole(before, *change.before, "gone");
  const auto key = [&](const Side& side, const CheckpointEntry& entry) {
    if (!before.knows_checkpoint || !after.knows_checkpoint)
      return fmt::format("'{}'", side.names[entry.node]);
    return entry.key.empty() ? "none" : fmt::format("'{}'", entry.key);
  };
  std::vector<std::string> parts;
  const auto add = [&](bool differs, const char* what, const std::string& a, const std::string& b) {
    if (differs) parts.push_back(fmt::format("{} {} -> {}", what, a, b));
  };
  add(change.key, "key", key(before, *change.before), key(after, *change.after));
  add(change.shape, "shape", change.before->shape.to_string(), change.after->shape.to_string());
  add(change.dtype, "dtype", dtype_name(change.before->dtype), dtype_name(change.after->dtype));
  return fmt::format("variable '{}': {}", after.names[change.after->node], joined(parts));
}

Diff compare(const Side& before, const Side& after, const Gate& gate) {
  return Comparer(before, after).run(gate);
}

}  // namespace graphplace::diff
